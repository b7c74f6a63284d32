package workerpool_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/workerpool"
	"github.com/lastcall/lastcall/test/tier"
)

// pool adds a pool with "key=value" settings, and hands it over.
func pool(name string, into **workerpool.Pool, settings ...string) fx.Option {
	opts := []fx.Option{workerpool.Module(name), fx.Populate(fx.Annotate(into, fx.ParamTags(`name:"`+name+`"`)))}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		opts = append(opts, config.Set("pool."+name+"."+key, value))
	}
	return fx.Options(opts...)
}

func submit(t *testing.T, p *workerpool.Pool, task func(context.Context) error) {
	t.Helper()
	if err := p.Submit(t.Context(), task); err != nil {
		t.Fatal(err)
	}
}

func until(gate <-chan struct{}) func(context.Context) error {
	return func(context.Context) error {
		<-gate
		return nil
	}
}

func nothing(context.Context) error { return nil }

func status(app *apptest.App, step string) lifecycle.Status {
	for _, s := range app.Container.Steps() {
		if s.Name == step {
			return s
		}
	}
	return lifecycle.Status{}
}

func awaitWork(t *testing.T, app *apptest.App, want lifecycle.Work) {
	t.Helper()
	apptest.Eventually(t, "the pool's counts", func() bool { return status(app, "pool.biz").Work == want })
}

// stopUntilDraining begins the stop, and returns once the pool refuses outsiders.
func stopUntilDraining(t *testing.T, app *apptest.App, p *workerpool.Pool) (result func() lifecycle.Report) {
	t.Helper()
	done := make(chan lifecycle.Report, 1)
	go func() {
		report, _ := app.Halt()
		done <- report
	}()
	over, cancel := context.WithCancel(t.Context())
	cancel()
	apptest.Eventually(t, "the drain", func() bool { return errors.Is(p.Submit(over, nothing), workerpool.ErrStopped) })
	return func() lifecycle.Report { return <-done }
}

func TestItGrowsToItsMaximumThenQueuesThenRejects(t *testing.T) {
	for queue, size := range map[string]int64{"0": 0, "2": 2} {
		var p *workerpool.Pool
		app := apptest.Start(t, pool("biz", &p, "max=3", "queue="+queue, "when_full=Reject"))
		gate := make(chan struct{})
		for range 3 + size {
			submit(t, p, until(gate))
		}
		awaitWork(t, app, lifecycle.Work{Running: 3, Queued: size})
		if err := p.Submit(t.Context(), nothing); !errors.Is(err, workerpool.ErrFull) {
			t.Errorf("got %v, want ErrFull", err)
		}
		close(gate)
		awaitWork(t, app, lifecycle.Work{Finished: 3 + size})
	}
}

func TestOnlyCoreWorkersStay(t *testing.T) {
	apptest.NoLeaks(t)
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p, "core=2", "max=8"))
	gate := make(chan struct{})
	for range 8 {
		submit(t, p, until(gate))
	}
	awaitWork(t, app, lifecycle.Work{Running: 8})
	close(gate)
	stacks := make([]byte, 1<<20)
	apptest.Eventually(t, "two workers", func() bool {
		return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "(*Pool).worker(") == 2
	})
}

func TestAFullPoolBlocksUntilThereIsRoomOrTheContextEnds(t *testing.T) {
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p, "max=1", "queue=0"))
	gate := make(chan struct{})
	submit(t, p, until(gate))
	short, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := p.Submit(short, nothing); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	time.AfterFunc(10*time.Millisecond, func() { close(gate) })
	submit(t, p, nothing)
	awaitWork(t, app, lifecycle.Work{Finished: 2})
}

func TestAFullPoolCanRunTheTaskInTheCaller(t *testing.T) {
	var p *workerpool.Pool
	apptest.Start(t, pool("biz", &p, "max=1", "queue=0", "when_full=caller"))
	gate := make(chan struct{})
	defer close(gate)
	submit(t, p, until(gate))
	ran := false
	if submit(t, p, func(context.Context) error { ran = true; return nil }); !ran {
		t.Error("Submit returned before the task had run")
	}
}

func TestItSurvivesErrorsPanicsAndGoexit(t *testing.T) {
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p, "max=1"))
	submit(t, p, func(context.Context) error { panic("boom") })
	submit(t, p, func(context.Context) error { runtime.Goexit(); return nil })
	submit(t, p, func(context.Context) error { return errors.New("declined") })
	awaitWork(t, app, lifecycle.Work{Failed: 3})
	if log := app.Logs(); !strings.Contains(log, "panic=boom") || !strings.Contains(log, "error=declined") {
		t.Errorf("the log lacks the panic or the error")
	}
}

func TestATaskOutlivesItsRequestAndKeepsItsValues(t *testing.T) {
	type traceKey struct{}
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p))
	request, end := context.WithTimeout(context.WithValue(t.Context(), traceKey{}, "trace"), time.Hour)
	err := p.Submit(request, func(ctx context.Context) error {
		<-lifecycle.Stopping(ctx)
		child, cancel := context.WithCancel(ctx)
		defer cancel()
		if _, limited := ctx.Deadline(); limited || child.Err() != nil || context.Cause(ctx) != nil || ctx.Value(traceKey{}) != "trace" {
			t.Errorf("deadline %v, error %v, value %v", limited, context.Cause(ctx), ctx.Value(traceKey{}))
		}
		return nil
	})
	end()
	if _, stopErr := app.Halt(); err != nil || stopErr != nil || status(app, "pool.biz").Work.Finished != 1 {
		t.Errorf("submit: %v; stop: %v", err, stopErr)
	}
}

func TestTheStopFinishesRunningAndQueuedTasks(t *testing.T) {
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p, "max=2", "queue=8"))
	gate := make(chan struct{})
	for range 10 {
		submit(t, p, until(gate))
	}
	result := stopUntilDraining(t, app, p)
	close(gate)
	if report := result(); !report.Clean() || status(app, "pool.biz").Work != (lifecycle.Work{Finished: 10}) {
		t.Errorf("got %+v", report)
	}
}

// holdWait keeps the pool's turn from coming until resume is closed.
func holdWait(resume <-chan struct{}) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "pause", Stage: lifecycle.Registry, OnStop: until(resume)})
	})
}

func TestTasksThatFailDuringTheStopMakeItUnclean(t *testing.T) {
	var p *workerpool.Pool
	resume := make(chan struct{})
	app := apptest.Start(t, pool("biz", &p), holdWait(resume))
	declined := errors.New("declined")
	submit(t, p, func(context.Context) error { return declined })
	awaitWork(t, app, lifecycle.Work{Failed: 1}) // before the stop, and so no fault of it
	for n := range 120 {
		submit(t, p, func(ctx context.Context) error {
			<-lifecycle.Stopping(ctx)
			if n < 100 {
				return declined
			}
			return nil
		})
	}
	stopped := app.HaltLater()
	awaitWork(t, app, lifecycle.Work{Finished: 20, Failed: 101})
	close(resume)
	apptest.WantError(t, stopped(), "stop pool.biz: failed", "100")
	report, _ := app.Container.Report()
	if s, _ := report.Step("pool.biz"); s.Failed != 100 || s.Finished != 20 {
		t.Errorf("got %+v", s)
	}
}

func TestATaskThatWouldOutlastThePoolIsRefusedFromTheSignalOn(t *testing.T) {
	tier.Slow(t)
	var slow, quick *workerpool.Pool
	resume := make(chan struct{})
	app := apptest.Start(t, pool("biz", &slow, "stop_timeout=500ms"), pool("mail", &quick), holdWait(resume))
	task := func(context.Context) error { time.Sleep(500 * time.Millisecond); return nil }
	submit(t, slow, task)
	submit(t, quick, task)
	awaitWork(t, app, lifecycle.Work{Finished: 1})
	stopped := app.HaltLater()
	if err := slow.Submit(t.Context(), task); !errors.Is(err, workerpool.ErrStopped) {
		t.Errorf("got %v, want ErrStopped", err)
	}
	submit(t, quick, task)
	close(resume)
	apptest.Check(t, stopped())
}

func TestATaskSubmittedDuringTheStopRunsOnceOrIsRefused(t *testing.T) {
	for _, whenFull := range []string{"block", "reject", "caller"} {
		var p *workerpool.Pool
		app := apptest.Start(t, pool("biz", &p, "max=3", "queue=2", "when_full="+whenFull))
		var accepted, ran atomic.Int64
		var submitters sync.WaitGroup
		for range 8 {
			submitters.Go(func() {
				for {
					switch err := p.Submit(t.Context(), func(context.Context) error { ran.Add(1); return nil }); {
					case err == nil:
						accepted.Add(1)
					case errors.Is(err, workerpool.ErrStopped):
						return
					default:
						runtime.Gosched()
					}
				}
			})
		}
		apptest.Eventually(t, "load", func() bool { return ran.Load() > 1000 })
		_, err := app.Halt()
		atExit := ran.Load()
		if submitters.Wait(); err != nil || atExit != accepted.Load() {
			t.Errorf("%s: accepted %d, ran %d; stop: %v", whenFull, accepted.Load(), atExit, err)
		}
	}
}

func TestADrainingTaskCanSubmitToItsOwnPoolAndToOneThatHasDrained(t *testing.T) {
	var biz, mail *workerpool.Pool
	var ran atomic.Int64
	var ranAtClose int64
	app := apptest.Start(t, pool("biz", &biz, "max=1", "queue=0"), pool("mail", &mail, "max=1"),
		fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error {
				ranAtClose = ran.Load()
				return nil
			}})
		}))
	var relay func(route ...*workerpool.Pool) func(context.Context) error
	relay = func(route ...*workerpool.Pool) func(context.Context) error {
		return func(ctx context.Context) error {
			time.Sleep(5 * time.Millisecond) // long enough for a stop that does not wait to get ahead
			if ran.Add(1); len(route) == 0 {
				return nil
			}
			return route[0].Submit(ctx, relay(route[1:]...))
		}
	}
	gate := make(chan struct{})
	submit(t, biz, func(ctx context.Context) error {
		<-gate
		return relay(biz, mail, mail, biz, mail)(ctx)
	})
	result := stopUntilDraining(t, app, biz)
	apptest.Eventually(t, "mail to drain", func() bool { return status(app, "pool.mail").Outcome != "" })
	close(gate)
	if report := result(); !report.Clean() || ranAtClose != 6 {
		t.Errorf("%d of 6 tasks had run when the store closed: %+v", ranAtClose, report)
	}
}

func TestItsOwnLimitCancelsTasksAndCountsThem(t *testing.T) {
	var p *workerpool.Pool
	app := apptest.Start(t, pool("biz", &p, "max=2", "queue=3", "stop_timeout=50ms"))
	var began atomic.Int64
	for range 5 {
		submit(t, p, func(ctx context.Context) error {
			began.Add(1)
			<-ctx.Done()
			return nil
		})
	}
	awaitWork(t, app, lifecycle.Work{Running: 2, Queued: 3})
	blocked := make(chan error)
	go func() { blocked <- p.Submit(t.Context(), nothing) }()
	report, _ := app.Halt()
	if s, _ := report.Step("pool.biz"); s.Outcome != lifecycle.Forced || s.Abandoned != 5 || s.Finished != 0 || began.Load() != 2 {
		t.Errorf("%d began; %+v", began.Load(), s)
	}
	if err := <-blocked; !errors.Is(err, workerpool.ErrStopped) {
		t.Errorf("the blocked Submit got %v", err)
	}
}

func TestMistakesSayWhatToChange(t *testing.T) {
	var p *workerpool.Pool
	for want, option := range map[string]fx.Option{
		"max is 0":                    pool("biz", &p, "max=0"),
		"core (9) is above max (8)":   pool("biz", &p, "core=9", "max=8"),
		"use block, reject or caller": pool("biz", &p, "when_full=drop"),
		"cannot name a pool":          workerpool.Module("a b"),
		"did you mean pool.biz.max?":  fx.Options(pool("biz", &p), config.Set("pool.bis.max", "1")),
		"has not started":             fx.Options(pool("biz", &p), fx.Invoke(func() error { return p.Submit(t.Context(), nothing) })),
	} {
		if err := apptest.New(t, option).Start(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
