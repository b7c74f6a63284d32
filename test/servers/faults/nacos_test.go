//go:build linux

package faults

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

func nacosBackend(servers ...*realserver.Server) backend {
	var addrs []string
	for _, server := range servers {
		addrs = append(addrs, server.Addr())
	}
	return backend{"nacos", servers, []string{
		"NACOS_ADDRS=" + strings.Join(addrs, ","), "NACOS_SERVICE=orders", "NACOS_TIMEOUT=5m", "NACOS_STOP_TIMEOUT=1m",
	}}
}

// listed asks the registry over HTTP, which the service does not use.
func listed(t *testing.T, registry string) (addrs []string) {
	t.Helper()
	instances, err := realserver.NacosInstances(t.Context(), registry, url.Values{"serviceName": {"orders"}})
	must(t, err)
	for _, in := range instances {
		addrs = append(addrs, net.JoinHostPort(in.Ip, strconv.FormatUint(in.Port, 10)))
	}
	return addrs
}

func awaitListed(t *testing.T, registry string, want ...string) {
	t.Helper()
	await(t, registry+" lists ["+strings.Join(want, " ")+"]", func() bool { return slices.Equal(listed(t, registry), want) })
}

// staysListed watches for a change that should not come.
func staysListed(t *testing.T, registry string, watch time.Duration, want ...string) {
	t.Helper()
	for end := time.Now().Add(watch); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if got := listed(t, registry); !slices.Equal(got, want) {
			t.Fatalf("the registry lists %v, want %v", got, want)
		}
	}
}

func TestNacos(t *testing.T) {
	t.Parallel()
	b := nacosBackend(realserver.ForTest(t, realserver.Nacos, realserver.Options{}))
	registered := func(t *testing.T, settings ...string) *service {
		t.Helper()
		svc := b.start(t, settings...)
		awaitListed(t, b.addr(), svc.addr)
		return svc
	}
	leaves := func(svc *service) {
		svc.t.Helper()
		svc.stopsCleanly()
		if got := listed(svc.t, b.addr()); len(got) > 0 {
			svc.t.Errorf("after a clean stop the registry lists %v", got)
		}
	}
	faults := map[string]func(*testing.T) func(){"down": b.down, "frozen": b.freeze}

	t.Run("down at start: it fails and names the gRPC port", func(t *testing.T) {
		b.down(t)
		b.launch(t).failsToStart("Nacos", b.addr(), "gRPC port", "connection refused")
	})
	t.Run("frozen at start: it fails, and nothing is listed later", func(t *testing.T) {
		thaw := b.freeze(t)
		b.launch(t, "NACOS_TIMEOUT=1s").failsToStart("Nacos", b.addr(), "no answer")
		b.launch(t).stopsWhileStarting()
		thaw()
		staysListed(t, b.addr(), time.Second)
	})
	t.Run("restarted at start: it fails, and its successor registers", func(t *testing.T) {
		b.freeze(t)
		svc := b.launch(t)
		svc.says(saysAddr)
		up := b.down(t)
		svc.failsToStart("Nacos", b.addr())
		up()
		leaves(registered(t))
	})

	for name, fault := range faults {
		t.Run(name+" while serving: it serves, and is listed again afterwards", func(t *testing.T) {
			svc := registered(t, "NACOS_TIMEOUT=3s")
			mend := fault(t)
			svc.says("cannot register; retrying")
			if status := svc.call("nothing", 0); status != http.StatusOK {
				t.Errorf("a request got %d", status)
			}
			mend()
			svc.says("registered again")
			// The end of the old connection must not take the new registration with it.
			staysListed(t, b.addr(), time.Second, svc.addr)
			leaves(svc)
		})
	}
	t.Run("restarted while serving: it is listed again", func(t *testing.T) {
		svc := registered(t)
		b.down(t)()
		awaitListed(t, b.addr(), svc.addr)
		leaves(svc)
	})

	for name, fault := range faults {
		t.Run(name+" at the stop: the drain runs, and the report says that deregistration failed", func(t *testing.T) {
			svc := registered(t, "NACOS_STOP_TIMEOUT=500ms")
			finish := svc.hold("nothing", 0)
			mend := fault(t)
			svc.terminate()
			finish(http.StatusOK)
			report := svc.exits(1)
			if step, _ := report.Step("nacos"); step.Outcome == lifecycle.OK || !strings.Contains(step.Error, "deregistration of "+svc.addr) {
				t.Errorf("reported %+v", step)
			}
			if step, _ := report.Step("http"); step.Outcome != lifecycle.OK {
				t.Errorf("reported %+v", step)
			}
			mend()
			awaitListed(t, b.addr())
		})
	}
	t.Run("restarted during the stop: the instance stays away", func(t *testing.T) {
		svc := registered(t)
		finish := svc.hold("nothing", 0)
		svc.terminate()
		svc.says("INFO deregistered")
		b.down(t)()
		staysListed(t, b.addr(), 4*time.Second) // longer than the slowest retry
		finish(http.StatusOK)
		svc.exits(0)
	})
}

func TestNacosCluster(t *testing.T) {
	t.Parallel()
	nodes := realserver.NacosCluster(t)
	b := nacosBackend(nodes...)
	for name, fault := range map[string]func(backend, *testing.T) func(){"down": backend.down, "frozen": backend.freeze} {
		t.Run("the instance moves away from a node that is "+name, func(t *testing.T) {
			svc := b.start(t, "NACOS_TIMEOUT=3s")
			for _, node := range nodes {
				awaitListed(t, node.Addr(), svc.addr)
			}
			_, first, _ := strings.Cut(svc.says("INFO registered "), "registry=")
			fault(nacosBackend(nodes[slices.IndexFunc(nodes, func(s *realserver.Server) bool { return s.Addr() == first })]), t)

			_, second, _ := strings.Cut(svc.says("INFO registered again "), "registry=")
			staysListed(t, second, time.Second, svc.addr)
			svc.stopsCleanly()
			for _, node := range nodes {
				if node.Addr() != first {
					awaitListed(t, node.Addr())
				}
			}
		})
	}
}
