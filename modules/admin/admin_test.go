package admin_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func expect(t *testing.T, c *lifecycle.Container, path string, status int, lines ...string) {
	t.Helper()
	resp, err := http.Get("http://" + c.Addr("admin").String() + path)
	if err != nil {
		t.Error(err)
		return
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != status {
		t.Errorf("%s while %s: got %s, want %d", path, c.State(), resp.Status, status)
	}
	for _, line := range lines {
		if !strings.Contains(string(body), line) {
			t.Errorf("%s lacks %q:\n%s", path, line, body)
		}
	}
}

func TestProbesAndMetricsFollowTheStartAndTheStop(t *testing.T) {
	probed := 0
	app := apptest.Start(t, admin.Module(), fx.Invoke(func(c *lifecycle.Container) {
		probe := func(metrics ...string) func(context.Context) error {
			return func(context.Context) error {
				probed++
				expect(t, c, "/livez", http.StatusOK)
				expect(t, c, "/readyz", http.StatusServiceUnavailable)
				expect(t, c, "/metrics", http.StatusOK, metrics...)
				return nil
			}
		}
		c.Append(lifecycle.Hook{
			Name: "db", Stage: lifecycle.Store,
			OnStart: probe(`lastcall_state{state="starting"} 1`),
			OnStop:  probe(`lastcall_state{state="stopping"} 1`, `lastcall_step_stop_duration_seconds{stage="worker",step="pool"}`),
		})
		c.Append(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, Work: func() lifecycle.Work {
			return lifecycle.Work{Running: 1, Queued: 2, Finished: 3, Abandoned: 4}
		}})
	}))
	expect(t, app.Container, "/readyz", http.StatusOK)
	expect(t, app.Container, "/metrics", http.StatusOK,
		`lastcall_state{state="running"} 1`, `lastcall_state{state="stopping"} 0`,
		`lastcall_work_running{stage="worker",step="pool"} 1`, `lastcall_work_queued{stage="worker",step="pool"} 2`,
		`lastcall_work_finished_total{stage="worker",step="pool"} 3`, `lastcall_work_abandoned_total{stage="worker",step="pool"} 4`,
		`lastcall_step_start_duration_seconds{stage="store",step="db"}`, "go_goroutines")
	silent, err := net.Dial("tcp", app.Container.Addr("admin").String())
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if _, err := app.Halt(); err != nil || probed != 2 {
		t.Errorf("probed %d times; stop: %v", probed, err)
	}
}

func TestTheAppsOwnRegistryIsServed(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "orders_total"}))
	app := apptest.Start(t, admin.Module(), fx.Provide(func() prometheus.Gatherer { return registry }))
	expect(t, app.Container, "/metrics", http.StatusOK, "orders_total 0", "lastcall_state")
}

func TestProfilesAreServedOnlyWhenSwitchedOn(t *testing.T) {
	expect(t, apptest.Start(t, admin.Module()).Container, "/debug/pprof/heap", http.StatusNotFound)

	c := apptest.Start(t, admin.Module(), config.Set("admin.pprof", "true")).Container
	expect(t, c, "/debug/pprof/", http.StatusOK, "heap")
	expect(t, c, "/debug/pprof/goroutine?debug=1", http.StatusOK, "goroutine profile")
	expect(t, c, "/debug/pprof/profile?seconds=0.01", http.StatusOK, "\x1f\x8b") // gzip
	expect(t, c, "/debug/pprof/trace?seconds=0.01", http.StatusOK, "trace")

	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil)); pattern != "" {
		t.Errorf("%s has leaked onto the default mux", pattern)
	}
}

func TestItServesTLS(t *testing.T) {
	ca, cert, key := apptest.Certs(t)
	app := apptest.Start(t, admin.Module(), config.Set("admin.tls.cert_file", cert), config.Set("admin.tls.key_file", key))
	trusting, err := config.TLS{CAFile: ca}.Client()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := tls.Dial("tcp", app.Container.Addr("admin").String(), trusting)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}

func TestATakenPortFailsTheStart(t *testing.T) {
	taken := apptest.Start(t, admin.Module()).Container.Addr("admin").String()
	err := apptest.New(t, admin.Module(), config.Set("admin.addr", taken)).Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), taken) || !strings.Contains(err.Error(), "admin.addr") {
		t.Errorf("got %v", err)
	}
}

func TestAReplicaCanBeWithdrawnAndRestored(t *testing.T) {
	c := apptest.Start(t, admin.Module()).Container
	post := func(path string) {
		t.Helper()
		resp, err := http.Post("http://"+c.Addr("admin").String()+path, "", nil)
		if err != nil || resp.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v, %v", path, resp, err)
		}
		resp.Body.Close()
	}
	expect(t, c, "/withdraw", http.StatusMethodNotAllowed)
	post("/withdraw")
	expect(t, c, "/readyz", http.StatusServiceUnavailable, "withdrawn")
	expect(t, c, "/livez", http.StatusOK)
	expect(t, c, "/metrics", http.StatusOK, "lastcall_withdrawn 1")
	post("/restore")
	expect(t, c, "/readyz", http.StatusOK)
}
