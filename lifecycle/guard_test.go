package lifecycle_test

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestNoCallbackCanHoldOrCrashTheStop(t *testing.T) {
	// Each gets its channel inside the bubble.
	for name, c := range map[string]struct {
		hook func() lifecycle.Hook
		want string
	}{
		"Work panics": {func() lifecycle.Hook {
			return lifecycle.Hook{OnStop: takes(0), Work: func() lifecycle.Work { panic("boom") }}
		}, "failed: its Work: panic: boom"},
		"Work never returns": {func() lifecycle.Hook {
			return lifecycle.Hook{OnStop: takes(0), Work: func() lifecycle.Work { time.Sleep(forever); return lifecycle.Work{} }}
		}, "failed: its Work did not return"},
		"Work wants the lock of a stuck OnStop": {func() lifecycle.Hook {
			lock := make(chan struct{}, 1)
			locked := func(f func()) { lock <- struct{}{}; f(); <-lock }
			return lifecycle.Hook{
				OnStop: func(context.Context) error { locked(func() { time.Sleep(forever) }); return nil },
				Work:   func() lifecycle.Work { locked(func() {}); return lifecycle.Work{} },
			}
		}, "abandoned: its Work did not return"},
		"Force panics": {func() lifecycle.Hook {
			return lifecycle.Hook{OnStop: takes(forever), Force: func() { panic("boom") }}
		}, "panic: boom"},
		"the error is a nil pointer": {func() lifecycle.Hook {
			return lifecycle.Hook{OnStop: func(context.Context) error { return (*brokenError)(nil) }}
		}, "failed: <nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				var j journal
				h := c.hook()
				h.Name, h.Stage = "pool", lifecycle.Worker
				a := start(t, hooks(h, j.hook("db", lifecycle.Store)))
				looked := make(chan int, 1)
				time.AfterFunc(time.Second, func() { looked <- len(a.c.Steps()) })
				began := time.Now()
				_, err := a.stop()
				expectError(t, err, "stop pool", c.want)
				expect(t, "steps seen during the stop", <-looked, 2)
				expect(t, "in time", time.Since(began) <= 25*time.Second, true)
				expect(t, "hooks", j.String(), "+db -db")
			})
		})
	}
}

type panickingLog struct {
	slog.Handler
	broken *atomic.Bool
}

func (l panickingLog) Enabled(context.Context, slog.Level) bool {
	if l.broken.Load() {
		panic("the log is closed")
	}
	return false
}

func TestALoggerThatPanicsCannotCrashTheStop(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		log := panickingLog{slog.DiscardHandler, new(atomic.Bool)}
		logs := lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, OnStop: func(context.Context) error { slog.New(log).Info("bye"); return nil }}
		a := start(t, fx.Replace(slog.New(log)), hooks(logs, j.hook("db", lifecycle.Store)))
		log.broken.Store(true)
		_, err := a.stop()
		expectError(t, err, "stop pool: failed: panic: the log is closed")
		expect(t, "hooks", j.String(), "+db -db")
	})
}
