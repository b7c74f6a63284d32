package admin_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func checked(name string, test func(context.Context) error) fx.Option {
	return fx.Invoke(func(checks *admin.Checks) error { return checks.Add(name, test) })
}

func TestChecksAreNamedAndKeptApartFromAWithdrawal(t *testing.T) {
	var warm atomic.Bool
	app := apptest.Start(t, admin.Module(), checked("disk", func(context.Context) error { return nil }), checked("cache", func(context.Context) error {
		if warm.Load() {
			return nil
		}
		return errors.New("hunter2")
	}))
	c := app.Container
	expect(t, c, "/readyz", http.StatusServiceUnavailable, "running\ncheck disk: ok\ncheck cache: failed\n")
	expect(t, c, "/startz", http.StatusOK)
	expect(t, c, "/metrics", http.StatusOK, `lastcall_check_failing{check="cache"} 1`, "lastcall_withdrawn 0")
	apptest.Check(t, c.Withdraw(t.Context()))
	apptest.Check(t, c.Restore(t.Context()))
	expect(t, c, "/readyz", http.StatusServiceUnavailable, "check cache: failed")
	apptest.Check(t, c.Withdraw(t.Context()))
	warm.Store(true)
	expect(t, c, "/readyz", http.StatusServiceUnavailable, "withdrawn\ncheck disk: ok\ncheck cache: ok\n")
	apptest.Check(t, c.Restore(t.Context()))
	expect(t, c, "/readyz", http.StatusOK, "check cache: ok")
	if n := strings.Count(app.Logs(), "hunter2"); n != 1 {
		t.Errorf("the failure was logged %d times", n)
	}
}

func TestACheckThatHangsOrPanicsOnlyFails(t *testing.T) {
	var calls atomic.Int32
	release := make(chan struct{})
	defer close(release)
	app := apptest.Start(t, admin.Module(), config.Set("admin.check_timeout", "20ms"),
		checked("hangs", func(context.Context) error { calls.Add(1); <-release; return nil }),
		checked("panics", func(context.Context) error { panic("boom") }))
	for range 5 {
		expect(t, app.Container, "/readyz", http.StatusServiceUnavailable, "check hangs: failed", "check panics: failed")
	}
	apptest.Eventually(t, "the check is called", func() bool { return calls.Load() > 0 })
	if _, err := app.Halt(); err != nil || calls.Load() != 1 {
		t.Errorf("%d calls; the stop: %v", calls.Load(), err)
	}
}

func TestTheStopEndsACheckAndBeginsNoOther(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	app := apptest.Start(t, admin.Module(), config.Set("admin.check_timeout", "1h"),
		checked("db", func(ctx context.Context) error { close(began); <-ctx.Done(); close(ended); return nil }),
		fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error {
				<-ended
				expect(t, c, "/readyz", http.StatusServiceUnavailable, "stopping")
				return nil
			}})
		}))
	go func() {
		if resp, err := http.Get("http://" + app.Container.Addr("admin").String() + "/readyz"); err == nil {
			resp.Body.Close()
		}
	}()
	<-began
	if _, err := app.Halt(); err != nil || strings.Contains(app.Logs(), "check fails") {
		t.Errorf("the stop: %v", err)
	}
}

func TestTheSettingsAreShownToThoseWhoMayWithdraw(t *testing.T) {
	expect(t, apptest.Start(t, admin.Module()).Container, "/settings", http.StatusOK, "admin.addr", "config.Set")
	expect(t, apptest.Start(t, admin.Module(), config.Set("admin.token", "hunter2")).Container, "/settings", http.StatusUnauthorized)
}

func TestOnlyAnUncleanStopWaitsForPrometheus(t *testing.T) {
	for _, failure := range []error{nil, errors.New("cannot close")} {
		app := apptest.Start(t, admin.Module(), config.Set("shutdown.timeout", "1h"), fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error { return failure }})
		}))
		url := "http://" + app.Container.Addr("admin").String() + "/metrics"
		scrape := func() string {
			req, _ := http.NewRequest(http.MethodGet, url, nil)
			req.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", "10")
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				return ""
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			return string(body)
		}
		scrape()
		time.Sleep(2 * time.Second) // Prometheus's interval
		scrape()
		wait := app.HaltLater()
		time.Sleep(time.Second)
		if got := scrape(); strings.Contains(got, "lastcall_stop_unclean 1") != (failure != nil) || failure == nil && got != "" {
			t.Errorf("after the failure %v:\n%s", failure, got)
		}
		if err := wait(); !errors.Is(err, failure) {
			t.Error(err)
		}
	}
}
