package lifecycle_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func TestStagesStartInReverseAndStopInOrder(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		a := start(t, hooks(
			j.hook("client", lifecycle.Client), j.hook("registry", lifecycle.Registry), j.hook("monitor", lifecycle.Monitor),
			j.hook("store", lifecycle.Store), j.hook("server", lifecycle.Server), j.hook("worker", lifecycle.Worker),
		))
		_, err := a.stop()
		expect(t, "error", err, nil)
		expect(t, "order", j.String(), "+monitor +store +client +worker +server +registry -registry -server -worker -client -store -monitor")
	})
}

func TestRegistrationWaitsForConsumersToo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		slow := lifecycle.Hook{Name: "consumer", Stage: lifecycle.Consumer, OnStart: func(context.Context) error {
			time.Sleep(time.Second)
			j.add("+consumer")
			return nil
		}}
		a := start(t, hooks(j.hook("registry", lifecycle.Registry), j.hook("server", lifecycle.Server), slow))
		expect(t, "order", j.String(), "+server +consumer +registry")
		_, _ = a.stop()
	})
}

func TestConsumersDoNotSitThroughTheWait(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, _ := start(t, config.Set("shutdown.wait.max", "2s"), hooks(
			lifecycle.Hook{Name: "server", Stage: lifecycle.Server},
			lifecycle.Hook{Name: "a", Stage: lifecycle.Consumer, OnStop: takes(3 * time.Second)},
			lifecycle.Hook{Name: "b", Stage: lifecycle.Consumer, OnStop: takes(3 * time.Second)},
			lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker},
		)).stop()
		for name, want := range map[string]time.Duration{"a": 0, "b": 0, "server": 2 * time.Second, "pool": 3 * time.Second} {
			expect(t, name+" began", stepOf(t, report, name).Start, want)
		}
	})
}

type (
	database struct{}
	cache    struct{}
	index    struct{}
	server   struct{}
)

func provides[T any](name string, stage lifecycle.Stage) func(*lifecycle.Container) *T {
	return func(c *lifecycle.Container) *T {
		c.Append(lifecycle.Hook{Name: name, Stage: stage})
		return new(T)
	}
}

func TestAServerStopsBeforeADatabaseThatOnlyItsRoutesUse(t *testing.T) {
	plan := planOf(t,
		fx.Provide(provides[server]("server", lifecycle.Server), provides[database]("db", lifecycle.Store)),
		fx.Invoke(func(*server) {}),
		fx.Invoke(func(*server, *database) {}),
	)
	expect(t, "server before db", precedes(plan, "server", "db"), true)
}

func TestWithinAStageOnlyDependenciesGiveAnOrder(t *testing.T) {
	type between struct{}
	plan := planOf(t,
		fx.Provide(provides[database]("db", lifecycle.Store), provides[index]("index", lifecycle.Store)),
		fx.Provide(func(*database) between { return between{} }),
		fx.Provide(func(c *lifecycle.Container, _ between) *cache { return provides[cache]("cache", lifecycle.Store)(c) }),
		fx.Invoke(func(*index, *cache) {}),
	)
	expect(t, "edges", fmt.Sprint(plan.Edges), "[{cache db dependency}]")
}

func TestStepsOfUnknownDependenciesStopInReverseConstructionOrder(t *testing.T) {
	plan := planOf(t, hooks(
		lifecycle.Hook{Name: "first", Stage: lifecycle.Store},
		lifecycle.Hook{Name: "second", Stage: lifecycle.Store},
	))
	expect(t, "edges", fmt.Sprint(plan.Edges), "[{second first construction}]")
}

func TestADeclaredEdgeOverrulesAStage(t *testing.T) {
	plan := planOf(t, hooks(
		lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, After: []string{"db"}},
		lifecycle.Hook{Name: "db", Stage: lifecycle.Store},
	))
	expect(t, "edges", fmt.Sprint(plan.Edges), "[{db pool declared}]")
	expect(t, "dropped", fmt.Sprint(plan.Dropped), "[{pool db stage}]")
}

func TestADependencyAgainstTheStagesIsDroppedAndReported(t *testing.T) {
	plan := planOf(t,
		fx.Provide(provides[server]("pool", lifecycle.Worker)),
		fx.Provide(func(c *lifecycle.Container, _ *server) *cache { return provides[cache]("cache", lifecycle.Store)(c) }),
		fx.Invoke(func(*cache) {}),
	)
	expect(t, "edges", fmt.Sprint(plan.Edges), "[{pool cache stage}]")
	expect(t, "dropped", fmt.Sprint(plan.Dropped), "[{cache pool dependency}]")
}

func TestEachStepLeavesTheReservesOfThoseAfterIt(t *testing.T) {
	plan := planOf(t, config.Set("shutdown.timeout", "20s"), hooks(
		lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker},
		lifecycle.Hook{Name: "db", Stage: lifecycle.Store, Reserve: 5 * time.Second, Independent: true},
		lifecycle.Hook{Name: "cache", Stage: lifecycle.Store, Independent: true},
		lifecycle.Hook{Name: "admin", Stage: lifecycle.Monitor},
	))
	var got []string
	for _, s := range plan.Steps {
		got = append(got, fmt.Sprint(s.Name, " ", s.Reserve, " ", s.LatestEnd))
	}
	if want := []string{"pool 1s 13.75s", "cache 1s 18.75s", "db 5s 18.75s", "admin 1s 19.75s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMistakesFailTheStartBeforeAnyHookRuns(t *testing.T) {
	store := func(name string, before ...string) lifecycle.Hook {
		return lifecycle.Hook{Name: name, Stage: lifecycle.Store, Before: before}
	}
	for name, c := range map[string]struct {
		option fx.Option
		want   string
	}{
		"cycle":          {hooks(store("a", "b"), store("b", "c"), store("c", "a")), "c -> a -> b -> c"},
		"self":           {hooks(store("a", "a")), "a -> a"},
		"unknown step":   {hooks(store("a", "nosuch")), `"nosuch", which is not a step; the steps are: a, witness`},
		"one name twice": {hooks(store("a"), store("a")), `two steps are named "a", at lifecycle/helpers_test.go:`},
		"no name":        {hooks(store("")), "it needs a Name"},
		"no stage":       {hooks(lifecycle.Hook{Name: "a"}), `the stage is ""`},
		"unknown key":    {config.Set("shutdown.timeot", "1s"), "did you mean shutdown.timeout?"},
		"min above max":  {config.Set("shutdown.wait.min", "11s"), "wait.min (11s) is above wait.max (10s)"},
		"report's place": {config.Set("shutdown.report", "no/such/dir/report.json"), "shutdown.report"},
		"budget": {
			fx.Options(config.Set("shutdown.timeout", "2s"), hooks(lifecycle.Hook{Name: "http", Stage: lifecycle.Server})),
			"wait 2s + http 100ms + witness 100ms + exit 40ms = 2.24s",
		},
		"twice":  {lifecycle.Module(), "in this app twice"},
		"watch":  {fx.Invoke(func(c *lifecycle.Container) { c.Watch("nosuch") }), "names no Server step"},
		"assign": {lifecycle.Assign("nosuch", lifecycle.Server), "matches no plain fx.Hook"},
	} {
		t.Run(name, func(t *testing.T) {
			var j journal
			err := build(hooks(j.hook("witness", lifecycle.Monitor)), c.option).Start(t.Context())
			expectError(t, err, c.want)
			expect(t, "hooks run", j.String(), "")
		})
	}
}

func TestTheModuleInsideAnotherSaysWhereItBelongs(t *testing.T) {
	expectError(t, fx.New(fx.NopLogger, fx.Module("infra", lifecycle.Module())).Err(), "pass it to fx.New")
}

func TestValidateAppAcceptsTheModule(t *testing.T) {
	expect(t, "error", fx.ValidateApp(fx.NopLogger, lifecycle.Module(), hooks(lifecycle.Hook{Name: "a", Stage: lifecycle.Store})), nil)
}
