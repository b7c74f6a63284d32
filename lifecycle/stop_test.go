package lifecycle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func TestAStepThatOverrunsIsForcedAndTheRestStillRun(t *testing.T) {
	for name, c := range map[string]struct {
		stop func(context.Context) error
		want lifecycle.Outcome
		took time.Duration
	}{
		"it heeds its context": {takes(forever), lifecycle.Forced, 22500 * time.Millisecond},
		"it never returns":     {stuck, lifecycle.Abandoned, 23500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				var j journal
				report, err := start(t, hooks(
					lifecycle.Hook{
						Name: "pool", Stage: lifecycle.Worker, OnStop: c.stop, Force: func() { j.add("force") },
						Work: func() lifecycle.Work { return lifecycle.Work{Running: 2, Queued: 3} },
					},
					j.hook("db", lifecycle.Store),
				)).stop()
				expectError(t, err, "stop pool: "+string(c.want))
				pool := stepOf(t, report, "pool")
				expect(t, "outcome", pool.Outcome, c.want)
				expect(t, "duration", pool.Duration, c.took)
				expect(t, "abandoned", pool.Abandoned, 5)
				expect(t, "hooks", j.String(), "+db force -db")
				expect(t, "db", stepOf(t, report, "db").Outcome, lifecycle.OK)
			})
		})
	}
}

func TestAStepsOwnLimitForcesItEarlier(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, _ := start(t, hooks(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, Timeout: 3 * time.Second, OnStop: takes(forever)})).stop()
		expect(t, "outcome", stepOf(t, report, "pool").Outcome, lifecycle.Forced)
		expect(t, "duration", report.Duration, 3*time.Second)
	})
}

func TestAnErrorOrAPanicSkipsNoOtherStep(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		refused := errors.New("refused")
		report, err := start(t, hooks(
			lifecycle.Hook{Name: "fails", Stage: lifecycle.Consumer, OnStop: func(context.Context) error { return refused }},
			lifecycle.Hook{Name: "panics", Stage: lifecycle.Worker, OnStop: func(context.Context) error { panic("boom") }},
			lifecycle.Hook{Name: "exits", Stage: lifecycle.Client, OnStop: func(context.Context) error { runtime.Goexit(); return nil }},
			j.hook("db", lifecycle.Store),
		)).stop()
		expectError(t, err, "stop fails: failed: refused", "stop panics: failed: panic: boom", "stop exits: failed")
		expect(t, "wraps the hook's error", errors.Is(err, refused), true)
		expect(t, "hooks", j.String(), "+db -db")
		expect(t, "clean", report.Clean(), false)
	})
}

func TestAShorterDeadlineOnTheContextWins(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		a := start(t, hooks(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, OnStop: stuck}, j.hook("db", lifecycle.Store)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expectError(t, a.Stop(ctx), "stop pool: abandoned")
		expect(t, "context", ctx.Err(), nil)
		expect(t, "hooks", j.String(), "+db -db")
	})
}

func TestTheDeadlineCountsFromTheSignal(t *testing.T) {
	onFakeTime(t, func(t *testing.T, signal func(os.Signal)) {
		a := start(t, hooks(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, OnStop: stuck}))
		signalled := time.Now()
		signal(syscall.SIGTERM)
		time.Sleep(10 * time.Second)
		report, _ := a.stop()
		expect(t, "in time", time.Since(signalled) <= 25*time.Second, true)
		expect(t, "cause", report.Cause, "SIGTERM")
	})
}

func TestASecondInterruptHurriesAndASecondTermDoesNot(t *testing.T) {
	for sig, want := range map[os.Signal]lifecycle.Outcome{os.Interrupt: lifecycle.Forced, syscall.SIGTERM: lifecycle.OK} {
		onFakeTime(t, func(t *testing.T, signal func(os.Signal)) {
			var j journal
			a := start(t, hooks(
				lifecycle.Hook{Name: "http", Stage: lifecycle.Server},
				lifecycle.Hook{Name: "consumer", Stage: lifecycle.Consumer, OnStop: takes(5 * time.Second)},
				j.hook("db", lifecycle.Store),
			))
			signal(sig)
			time.AfterFunc(time.Second, func() { signal(sig) })
			report, _ := a.stop()
			expect(t, "wait", stepOf(t, report, "wait").Outcome, want)
			expect(t, "consumer", stepOf(t, report, "consumer").Outcome, want)
			expect(t, "ended at the second signal", report.Duration == time.Second, want == lifecycle.Forced)
			expect(t, "hooks", j.String(), "+db -db")
		})
	}
}

func TestTheWaitFollowsTheTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		traffic, want time.Duration
		unwatched     bool
	}{
		"none: the minimum":             {0, 2 * time.Second, false},
		"for 4 s: one quiet period on":  {4 * time.Second, 5 * time.Second, false},
		"without end: the maximum":      {time.Minute, 10 * time.Second, false},
		"cannot be seen: the maximum":   {0, 10 * time.Second, true},
		"over well before the minimum:": {500 * time.Millisecond, 2 * time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				arrived := func() {}
				a := start(t, hooks(lifecycle.Hook{Name: "http", Stage: lifecycle.Server}), fx.Invoke(func(lc *lifecycle.Container) {
					if !c.unwatched {
						arrived = lc.Watch("http")
					}
				}))
				for at := 250 * time.Millisecond; at <= c.traffic; at += 250 * time.Millisecond {
					time.AfterFunc(at, arrived)
				}
				report, err := a.stop()
				expect(t, "clean", err == nil, c.traffic < c.want)
				expect(t, "wait", stepOf(t, report, "wait").Duration, c.want)
			})
		})
	}
}

func TestThereIsNoWaitWithoutAServer(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, _ := start(t, hooks(lifecycle.Hook{Name: "consumer", Stage: lifecycle.Consumer})).stop()
		expect(t, "steps", len(report.Steps), 1)
		expect(t, "duration", report.Duration, 0)
	})
}

func TestAGoroutineIsToldAtItsTurnAndKeepsALiveContext(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var told time.Time
		a := start(t, hooks(lifecycle.Hook{Name: "consumer", Stage: lifecycle.Consumer, OnStop: takes(time.Second)}),
			fx.Invoke(func(c *lifecycle.Container) {
				c.Go("flusher", lifecycle.Client, func(ctx context.Context) error {
					<-lifecycle.Stopping(ctx)
					told = time.Now()
					return takes(time.Second)(ctx)
				})
			}))
		report, err := a.stop()
		expect(t, "error", err, nil)
		expect(t, "told after", told.Sub(report.Began), time.Second)
		expect(t, "duration", report.Duration, 2*time.Second)
	})
}

func TestAGoroutineThatWatchesOnlyDoneIsToldWhatToWatch(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		_, err := start(t, fx.Invoke(func(c *lifecycle.Container) { c.Go("loop", lifecycle.Worker, takes(forever)) })).stop()
		expectError(t, err, "stop loop: forced", "lifecycle.Stopping(ctx)")
	})
}

func TestTheReportIsLoggedAndWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.json")
	var log bytes.Buffer
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var finished atomic.Int64
		finished.Store(10)
		_, _ = start(t, config.Set("shutdown.report", path), fx.Replace(slog.New(slog.NewTextHandler(&log, nil))), hooks(lifecycle.Hook{
			Name: "pool", Stage: lifecycle.Worker,
			OnStop: func(ctx context.Context) error { finished.Add(3); return takes(time.Second)(ctx) },
			Work:   func() lifecycle.Work { return lifecycle.Work{Finished: finished.Load()} },
		})).stop()
	})
	data, err := os.ReadFile(path)
	expect(t, "error", err, nil)
	var report lifecycle.Report
	expect(t, "error", json.Unmarshal(data, &report), nil)
	expect(t, "version", report.Version, 1)
	expect(t, "finished during the stop", stepOf(t, report, "pool").Finished, 3)
	expect(t, "logged", strings.Contains(log.String(), "step=pool outcome=ok start=0s duration=1s finished=3 abandoned=0"), true)
}

type blockedWriter struct{ blocked *atomic.Bool }

func (w blockedWriter) Enabled(context.Context, slog.Level) bool {
	if w.blocked.Load() {
		time.Sleep(forever)
	}
	return false
}
func (w blockedWriter) Handle(context.Context, slog.Record) error { return nil }
func (w blockedWriter) WithAttrs([]slog.Attr) slog.Handler        { return w }
func (w blockedWriter) WithGroup(string) slog.Handler             { return w }

func TestABlockedLogCannotHoldTheStopPastItsDeadline(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		var blocked atomic.Bool
		a := start(t, fx.Replace(slog.New(blockedWriter{&blocked})), hooks(j.hook("db", lifecycle.Store)))
		blocked.Store(true)
		began := time.Now()
		_, _ = a.stop()
		synctest.Wait()
		expect(t, "in time", time.Since(began) <= 25*time.Second, true)
		expect(t, "hooks", j.String(), "+db -db")
	})
}
