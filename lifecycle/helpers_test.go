package lifecycle_test

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

type app struct {
	*fx.App
	c *lifecycle.Container
}

func build(opts ...fx.Option) *app {
	a := &app{}
	a.App = fx.New(fx.NopLogger, lifecycle.Module(), fx.Supply(slog.New(slog.DiscardHandler)), fx.Options(opts...), fx.Populate(&a.c))
	return a
}

func start(t failer, opts ...fx.Option) *app {
	t.Helper()
	a := build(opts...)
	if err := a.Start(context.Background()); err != nil {
		t.Fatalf("start: %v", err)
	}
	return a
}

func (a *app) stop() (lifecycle.Report, error) {
	err := a.Stop(context.Background())
	report, _ := a.c.Report()
	return report, err
}

func planOf(t failer, opts ...fx.Option) lifecycle.Plan {
	t.Helper()
	a := build(opts...)
	if a.Err() != nil {
		t.Fatalf("build: %v", a.Err())
	}
	plan, err := a.c.Plan()
	if err != nil {
		t.Fatalf("plan: %v", err)
	}
	return plan
}

// precedes reports whether a path of edges leads from one step to another.
func precedes(plan lifecycle.Plan, from, to string) bool {
	for reached, i := []string{from}, 0; i < len(reached); i++ {
		for _, e := range plan.Edges {
			if e.From == reached[i] && !slices.Contains(reached, e.To) {
				if e.To == to {
					return true
				}
				reached = append(reached, e.To)
			}
		}
	}
	return false
}

func hooks(all ...lifecycle.Hook) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) {
		for _, h := range all {
			c.Append(h)
		}
	})
}

// onFakeTime runs a test in a bubble, and lets what it abandoned run out.
func onFakeTime(t *testing.T, test func(t *testing.T, signal func(os.Signal))) {
	t.Helper()
	signal := lifecycle.FakeSignals(t)
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(3 * forever)
		test(t, signal)
	})
}

const forever = 1000 * time.Hour

// takes returns a hook that works for d, or until it is cancelled.
func takes(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func stuck(context.Context) error {
	time.Sleep(forever)
	return nil
}

// A journal lists what hooks did, in order.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) notes(entry string) func(context.Context) error {
	return func(context.Context) error {
		j.add(entry)
		return nil
	}
}

// hook notes "+name" when it starts and "-name" when it stops.
func (j *journal) hook(name string, stage lifecycle.Stage) lifecycle.Hook {
	return lifecycle.Hook{Name: name, Stage: stage, OnStart: j.notes("+" + name), OnStop: j.notes("-" + name)}
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.entries, " ")
}

func expect[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectError(t failer, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}

func stepOf(t failer, r lifecycle.Report, name string) lifecycle.StepReport {
	t.Helper()
	s, ok := r.Step(name)
	if !ok {
		t.Fatalf("no step %s in %+v", name, r)
	}
	return s
}
