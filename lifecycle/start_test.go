package lifecycle_test

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func TestAStartThatGoesWrongStopsWhatHadStartedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		onStart func(context.Context) error
		limit   time.Duration // on the context given to Start
		signal  bool
		want    string
	}{
		"error":          {onStart: func(context.Context) error { return errors.New("no port") }, want: "start http: no port"},
		"panic":          {onStart: func(context.Context) error { panic("boom") }, want: "start http: panic: boom"},
		"slow":           {onStart: takes(forever), want: "given up after 1m0s"},
		"stuck":          {onStart: stuck, want: "not started: http"},
		"fx's own limit": {onStart: stuck, limit: 10 * time.Second, want: "not started: http"},
		"signal":         {onStart: takes(forever), signal: true},
		"signal, stuck":  {onStart: stuck, signal: true, want: "its OnStart did not return"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, signal func(os.Signal)) {
				var j journal
				db := j.hook("db", lifecycle.Store)
				db.OnStop = func(ctx context.Context) error {
					expect(t, "the rollback's context", ctx.Err(), nil)
					return j.notes("-db")(ctx)
				}
				a := build(hooks(db, j.hook("nacos", lifecycle.Registry),
					lifecycle.Hook{Name: "http", Stage: lifecycle.Server, OnStart: c.onStart}))
				ctx := t.Context()
				if c.limit > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.limit)
					defer cancel()
				}
				if c.signal {
					time.AfterFunc(time.Second, func() { signal(syscall.SIGTERM) })
				}
				if err := a.Start(ctx); c.want == "" {
					expect(t, "error", err, nil)
				} else {
					expectError(t, err, c.want)
				}
				expect(t, "hooks", j.String(), "+db -db")
				report, _ := a.stop()
				expect(t, "hooks after Stop", j.String(), "+db -db")
				expect(t, "no wait, since no caller knows the address", report.Duration < 6*time.Second, true)
			})
		})
	}
}

func TestARegistrationThatLandsAfterTheStartWasGivenUpIsWithdrawn(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		late := j.hook("nacos", lifecycle.Registry)
		late.OnStart = func(ctx context.Context) error {
			time.Sleep(10 * time.Second)
			return j.notes("+nacos")(ctx)
		}
		expectError(t, build(config.Set("startup.timeout", "1s"), hooks(late)).Start(t.Context()), "not started: nacos")
		time.Sleep(time.Minute)
		expect(t, "hooks", j.String(), "+nacos -nacos")
	})
}

func TestCallersGetTheirWaitIfOneRegistryHadAnnouncedTheService(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		a := build(config.Set("shutdown.wait.max", "2s"), hooks(
			lifecycle.Hook{Name: "http", Stage: lifecycle.Server},
			lifecycle.Hook{Name: "up", Stage: lifecycle.Registry},
			lifecycle.Hook{Name: "down", Stage: lifecycle.Registry, OnStart: func(context.Context) error {
				time.Sleep(time.Second)
				return errors.New("refused")
			}},
		))
		expectError(t, a.Start(t.Context()), "start down: refused")
		report, _ := a.c.Report()
		expect(t, "wait", stepOf(t, report, "wait").Duration, 2*time.Second)
	})
}

func TestAStepAddedAfterTheStartBeganIsAnError(t *testing.T) {
	a := build(fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "a", Stage: lifecycle.Store, OnStart: func(context.Context) error {
			c.Append(lifecycle.Hook{Name: "b", Stage: lifecycle.Store})
			return nil
		}})
	}))
	expectError(t, a.Start(t.Context()), `step "b" was added after the start began`)
}

func TestAnAppStartsOnlyOnce(t *testing.T) {
	a := start(t)
	_, _ = a.stop()
	expectError(t, a.Start(t.Context()), "starts only once")
}
