package lifecycle_test

import (
	"context"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func sleeps(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestAnAppsOwnStopTimeoutHoldsAndIsShown(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		own, want, drain, wait time.Duration
		setting, from          string
	}{
		{own: 60 * s, want: 60 * s, drain: 45 * s, wait: 10 * s, from: "fx.StopTimeout"},
		{own: 15 * s, want: 15 * s, drain: 7 * s, wait: 6 * s, from: "fx.StopTimeout"},
		{own: s, want: s, drain: s / 4, wait: s * 2 / 5, from: "fx.StopTimeout"},
		{own: 60 * s, setting: "30s", want: 30 * s, drain: 15 * s, wait: 10 * s},
		{own: 30 * s, setting: "60s", want: 30 * s, drain: 15 * s, wait: 10 * s, from: "fx.StopTimeout"},
	} {
		onFakeTime(t, func(t *testing.T, send func(os.Signal)) {
			a := start(t, fx.StopTimeout(c.own), config.Set("shutdown.timeout", c.setting),
				fx.Invoke(func(lc fx.Lifecycle) { lifecycle.Staged(lc, lifecycle.Server).Append(fx.Hook{OnStop: sleeps(c.drain)}) }))
			plan, _ := a.c.Plan()
			expect(t, "the plan's deadline", plan.Timeout, c.want)
			expect(t, "where it is from", plan.TimeoutFrom, c.from)
			send(syscall.SIGTERM)
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), a.StopTimeout()) // as Run does
			defer cancel()
			expect(t, "error", a.Stop(ctx), nil)
			report, _ := a.c.Report()
			expect(t, "the stop's deadline", report.Timeout, c.want)
			expect(t, "the wait", stepOf(t, report, "wait").Duration, c.wait)
		})
	}
}

func TestTheLimitsOfAnAppsOwnContextsHold(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		a := build(fx.Invoke(func(lc fx.Lifecycle) {
			lc.Append(fx.Hook{OnStart: sleeps(4 * time.Minute), OnStop: sleeps(4 * time.Minute)})
		}))
		for _, call := range []func(context.Context) error{a.Start, a.Stop} {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			expect(t, "error", call(ctx), nil)
			cancel()
		}
	})
}

func TestAStopTimeoutThatIsTooShortForTheWaitStillLetsTheAppStart(t *testing.T) {
	expect(t, "the plan's deadline", planOf(t, fx.StopTimeout(time.Second), config.Set("shutdown.wait.min", "2s"),
		hooks(lifecycle.Hook{Name: "http", Stage: lifecycle.Server})).Timeout, 25*time.Second)
}

func TestAnAppsOwnTestDoesNotWaitForCallers(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, err := start(t, fx.Invoke(func(lc fx.Lifecycle) { lifecycle.Staged(lc, lifecycle.Server).Append(fx.Hook{}) })).stop()
		expect(t, "error", err, nil)
		expect(t, "the stop", report.Duration, 0)
	})
}
