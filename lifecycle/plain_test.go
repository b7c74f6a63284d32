package lifecycle_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func (j *journal) plain(name string) fx.Hook {
	return fx.Hook{OnStart: j.notes("+" + name), OnStop: j.notes("-" + name)}
}

type pool struct{}

func newDatabase(lc fx.Lifecycle, j *journal) *database {
	lc.Append(j.plain("db"))
	return &database{}
}

func newServer(lc fx.Lifecycle, j *journal, _ *pool) *server {
	lc.Append(j.plain("server"))
	return &server{}
}

func newPool(c *lifecycle.Container, j *journal) *pool {
	h := j.hook("pool", lifecycle.Worker)
	h.Independent = true
	c.Append(h)
	return &pool{}
}

func newCache(*database) *cache { return &cache{} }

func warmUp(lc fx.Lifecycle, j *journal, _ *cache) {
	lc.Append(j.plain("warm1"))
	lc.Append(j.plain("warm2"))
}

func plainApp(j *journal) fx.Option {
	return fx.Options(
		fx.Supply(j),
		fx.Module("outer", fx.Module("inner", fx.Provide(newDatabase))),
		fx.Provide(fx.Annotate(newCache, fx.OnStart(j.notes("+cache")), fx.OnStop(j.notes("-cache")))),
		fx.Invoke(warmUp),
	)
}

func TestPlainHooksAloneKeepTheOrderOfFx(t *testing.T) {
	var bare, adopted journal
	fxtest.New(t, plainApp(&bare)).RequireStart().RequireStop()
	fxtest.New(t, plainApp(&adopted), lifecycle.Module()).RequireStart().RequireStop()
	expect(t, "order", adopted.String(), bare.String())
	expect(t, "fx's order", bare.String(), "+db +cache +warm1 +warm2 -warm2 -warm1 -cache -db")
}

func TestPlainHooksAreNamedForTheirConstructorAndLine(t *testing.T) {
	var names []string
	for _, s := range planOf(t, plainApp(&journal{})).Steps {
		names = append(names, strings.TrimPrefix(s.Name, "lifecycle_test."))
		if !strings.HasPrefix(s.Source, "lifecycle/") || !strings.Contains(s.Source, "_test.go:") {
			t.Errorf("%s is at %q", s.Name, s.Source)
		}
	}
	expect(t, "names", fmt.Sprint(names), "[newCache newCache#2 newDatabase warmUp warmUp#2]")
}

func TestAStuckPlainHookNoLongerSkipsTheRest(t *testing.T) {
	for limit, option := range map[time.Duration]fx.Option{25 * time.Second: fx.Options(), 3 * time.Second: fx.StopTimeout(3 * time.Second)} {
		onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
			var j journal
			a := start(t, option, fx.Invoke(func(lc fx.Lifecycle) {
				lc.Append(j.plain("db"))
				lc.Append(fx.Hook{OnStop: stuck})
			}))
			ctx, cancel := context.WithTimeout(t.Context(), a.StopTimeout()) // as Run does
			defer cancel()
			expectError(t, a.Stop(ctx), "abandoned")
			report, _ := a.c.Report()
			expect(t, "timeout", report.Timeout, limit)
			expect(t, "hooks", j.String(), "+db -db")
		})
	}
}

func TestTheAppsServerThenOurPoolThenItsDatabase(t *testing.T) {
	for name, first := range map[string]fx.Option{
		"database built before the pool": fx.Invoke(func(*database) {}),
		"database built after the pool":  fx.Invoke(func(*pool, *database) {}),
		// Plain hooks keep fx's order among themselves, so this one needs a stage.
		"database built after the server": fx.Options(fx.Invoke(func(*server) {}), lifecycle.Assign(newDatabase, lifecycle.Store)),
	} {
		t.Run(name, func(t *testing.T) {
			var j journal
			_, err := start(t, fx.Supply(&j), fx.Provide(newDatabase, newPool, newServer), first, fx.Invoke(func(*server, *database) {})).stop()
			expect(t, "error", err, nil)
			expect(t, "order", j.String(), "+db +pool +server -server -pool -db")
		})
	}
}

func TestOurServerStopsBeforeTheAppsDatabase(t *testing.T) {
	plan := planOf(t, fx.Supply(&journal{}), fx.Provide(newDatabase),
		hooks(lifecycle.Hook{Name: "http", Stage: lifecycle.Server}), fx.Invoke(func(*database) {}))
	expect(t, "server first", precedes(plan, "http", "lifecycle_test.newDatabase"), true)
}

func TestAnAssignedServerGetsTheWait(t *testing.T) {
	for _, target := range []any{newServer, "lifecycle_test.newServer"} {
		onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
			report, err := start(t, fx.Supply(&journal{}), fx.Provide(newPool, newServer), fx.Invoke(func(*server) {}),
				config.Set("shutdown.wait.max", "3s"), lifecycle.Assign(target, lifecycle.Server)).stop()
			expect(t, "error", err, nil)
			expect(t, "the server began to stop", stepOf(t, report, "lifecycle_test.newServer").Start, 3*time.Second)
		})
	}
}

type eventJournal struct{ *journal }

func (j eventJournal) LogEvent(e fxevent.Event) {
	switch e := e.(type) {
	case *fxevent.OnStartExecuted:
		j.add("started " + e.CallerName)
	case *fxevent.OnStopExecuted:
		j.add("stopped " + e.CallerName)
	}
}

func TestTheAppsOwnLoggerStillSeesPlainHooks(t *testing.T) {
	var j, events journal
	app := fxtest.New(t, fx.Supply(&j), fx.Provide(newDatabase), lifecycle.Module(),
		fx.WithLogger(func(*database) fxevent.Logger { return eventJournal{&events} })) // a logger's own hook counts too
	app.RequireStart().RequireStop()
	expect(t, "hooks", j.String(), "+db -db")
	for _, verb := range []string{"started", "stopped"} {
		expect(t, verb, strings.Count(events.String(), verb+" github.com/lastcall/lastcall/lifecycle_test.newDatabase"), 1)
	}
}

func TestAGatewayStopsBeforeTheServerThatItWasBuiltAfter(t *testing.T) {
	var j journal
	_, err := start(t, config.Set("shutdown.wait.min", "0s"), config.Set("shutdown.wait.max", "0s"), fx.Invoke(func(lc fx.Lifecycle) {
		lifecycle.Staged(lc, lifecycle.Server).Append(j.plain("rpc"))
		lifecycle.Staged(lc, lifecycle.Server).Append(j.plain("gateway"))
		lc.Append(j.plain("db"))
	})).stop()
	expect(t, "error", err, nil)
	expect(t, "order", j.String(), "+db +rpc +gateway -gateway -rpc -db")
}

func TestAnAssignedFunctionMayAddNoHook(t *testing.T) {
	const byName = "github.com/lastcall/lastcall/lifecycle_test.newDatabase"
	plan := planOf(t, plainApp(&journal{}), lifecycle.Assign(newServer, lifecycle.Server), lifecycle.Assign(byName, lifecycle.Store))
	expect(t, "the last step's stage", plan.Steps[len(plan.Steps)-1].Stage, lifecycle.Store)
}

func TestAWatcherStandsForOneServer(t *testing.T) {
	serve := func(lc fx.Lifecycle) { lifecycle.Staged(lc, lifecycle.Server).Append(fx.Hook{}) }
	watch := func(lc fx.Lifecycle) { lifecycle.NewWatcher(lc) }
	twice := func(lc fx.Lifecycle) { watch(lc); watch(lc); serve(lc) }
	beside := func(lc fx.Lifecycle) { lifecycle.Staged(lc, lifecycle.WithServer).Append(fx.Hook{}) }
	for want, app := range [][]any{{watch, serve, beside}, {twice, serve}, {serve, watch, serve}} {
		blind := slices.DeleteFunc(planOf(t, fx.Invoke(app...)).Steps, func(s lifecycle.PlanStep) bool { return !s.Blind })
		expect(t, "servers that report no callers", len(blind), want)
	}
}
