package lifecycle_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

var allStages = []lifecycle.Stage{
	lifecycle.Registry, lifecycle.Server, lifecycle.Consumer, lifecycle.Worker, lifecycle.Client, lifecycle.Store, lifecycle.Monitor,
}

func TestMain(m *testing.M) {
	if mode := os.Getenv(modeVariable); mode != "" {
		runService(mode)
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line can still choose another
		panic(err)
	}
	m.Run()
}

// A trace is what happened to one hook.
type trace struct {
	started  atomic.Bool
	stops    atomic.Int32
	stopped  atomic.Pointer[time.Time]
	returned atomic.Pointer[time.Time]
}

func drawBehaviour(t *rapid.T) func(context.Context) error {
	d := time.Duration(rapid.IntRange(0, 30_000).Draw(t, "ms")) * time.Millisecond
	return []func(context.Context) error{
		takes(0), takes(d / 100), takes(d), stuck,
		func(context.Context) error { time.Sleep(d); return nil },
		func(context.Context) error { return errors.New("failed") },
		func(context.Context) error { panic("boom") },
	}[rapid.IntRange(0, 6).Draw(t, "behaviour")]
}

func drawHook(t *rapid.T, i int, tr *trace, failingStarts bool) lifecycle.Hook {
	onStart, onStop := takes(time.Millisecond), drawBehaviour(t)
	if failingStarts && rapid.IntRange(0, 5).Draw(t, "odd start") == 0 {
		onStart = drawBehaviour(t)
	}
	h := lifecycle.Hook{
		Name:        fmt.Sprint("s", i),
		Stage:       rapid.SampledFrom(allStages).Draw(t, "stage"),
		Independent: rapid.Bool().Draw(t, "independent"),
		Timeout:     time.Duration(rapid.SampledFrom([]int{0, 0, 1, 40}).Draw(t, "limit")) * time.Second,
		OnStart: func(ctx context.Context) error {
			err := onStart(ctx)
			tr.started.Store(err == nil)
			return err
		},
		OnStop: func(ctx context.Context) error {
			tr.stops.Add(1)
			tr.stopped.Store(new(time.Now()))
			defer func() { tr.returned.Store(new(time.Now())) }()
			return onStop(ctx)
		},
	}
	if i > 0 && rapid.IntRange(0, 3).Draw(t, "declares") == 0 { // only towards earlier hooks, so there is no cycle
		h.Before = []string{fmt.Sprint("s", rapid.IntRange(0, i-1).Draw(t, "before"))}
	}
	return h
}

func TestRandomGraphsKeepEveryEdgeAndTheDeadline(t *testing.T) {
	lifecycle.FakeSignals(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			defer time.Sleep(3 * forever)
			timeout := time.Duration(rapid.IntRange(5, 60).Draw(t, "timeout")) * time.Second
			failingStarts := rapid.IntRange(0, 2).Draw(t, "failing starts") == 0
			traces := map[string]*trace{}
			var all []lifecycle.Hook
			for i := range rapid.IntRange(1, 30).Draw(t, "steps") {
				tr := &trace{}
				all = append(all, drawHook(t, i, tr, failingStarts))
				traces[all[i].Name] = tr
			}
			a := build(config.Set("shutdown.timeout", timeout.String()), hooks(all...))
			plan, err := a.c.Plan()
			expect(t, "error", err, nil)
			if err := a.Start(context.Background()); err != nil && !failingStarts {
				t.Fatalf("start: %v", err)
			}
			report, _ := a.stop()
			if took := time.Since(report.Began); took > timeout {
				t.Errorf("the stop took %s of %s", took, timeout)
			}
			for _, h := range all {
				for _, other := range h.Before {
					expect(t, h.Name+" before "+other, precedes(plan, h.Name, other), true)
				}
			}
			checkEdges(t, plan, report, traces)
			time.Sleep(2 * forever) // a hook that starts late is stopped late
			for name, tr := range traces {
				expect(t, name+" stopped once", tr.stops.Load() == 1, tr.started.Load())
				expect(t, name+" stopped twice", tr.stops.Load() > 1, false)
			}
		})
	})
}

// checkEdges holds the hooks' own clocks to the plan: a step begins only when
// those before it have returned, or were reported as abandoned.
func checkEdges(t *rapid.T, plan lifecycle.Plan, report lifecycle.Report, traces map[string]*trace) {
	for _, e := range plan.Edges {
		from, to := traces[e.From], traces[e.To]
		if from == nil || to == nil || from.stopped.Load() == nil || to.stopped.Load() == nil {
			continue // the wait, or a step that never started
		}
		first, second := stepOf(t, report, e.From), stepOf(t, report, e.To)
		if second.Error == "its OnStart did not return" {
			continue
		}
		end := from.returned.Load()
		if first.Outcome == lifecycle.Abandoned {
			end = new(report.Began.Add(first.Start + first.Duration))
		}
		if end == nil || to.stopped.Load().Before(*end) {
			t.Errorf("%s began to stop before %s had ended", e.To, e.From)
		}
	}
}
