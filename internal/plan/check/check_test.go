package check_test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/lifecycle"
)

type hook = lifecycle.Hook

func hooks(all ...hook) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) {
		for _, h := range all {
			h.Independent = true
			if c.Append(h); h.Name == server.Name {
				c.Watch(h.Name)
			}
		}
	})
}

var server = hook{Name: "http", Stage: lifecycle.Server}

func planOf(t *testing.T, app ...fx.Option) *plan.Order {
	t.Helper()
	var c *lifecycle.Container
	if err := fx.New(fx.NopLogger, lifecycle.Module(), fx.Options(app...), fx.Populate(&c)).Err(); err != nil {
		t.Fatal(err)
	}
	raw, err := c.Plan()
	if err != nil {
		t.Fatal(err)
	}
	order, err := plan.New(raw)
	if err != nil {
		t.Fatal(err)
	}
	return order
}

// wantRemarks takes "" for none.
func wantRemarks(t *testing.T, s check.Service, want string) {
	t.Helper()
	if got := draw.Remarks(check.Run(s).Remarks); (got == "") != (want == "") || !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got %q; want %q", got, want)
	}
}

// storeTakesPool has a Store step whose constructor takes a Worker's component.
func storeTakesPool(after ...string) fx.Option {
	return fx.Options(fx.Invoke(func(string) {}), fx.Provide(
		func(c *lifecycle.Container) int { c.Append(hook{Name: "pool", Stage: lifecycle.Worker}); return 0 },
		func(c *lifecycle.Container, _ int) string {
			c.Append(hook{Name: "db", Stage: lifecycle.Store, After: after})
			return ""
		},
	))
}

func TestEachFindingInThePlanAndItsAbsence(t *testing.T) {
	pool := func(limit time.Duration) fx.Option {
		return hooks(server, hook{Name: "pool", Stage: lifecycle.Worker, Timeout: limit})
	}
	consumer := func(lease time.Duration) fx.Option {
		return hooks(hook{Name: "events", Stage: lifecycle.Consumer, Lease: lease})
	}
	registry := hook{Name: "nacos", Stage: lifecycle.Registry}
	plain := func(lc fx.Lifecycle) { lc.Append(fx.StopHook(func() {})) }
	for want, apps := range map[string][2]fx.Option{
		`check_test.go:\d+: finding: pool has a limit of 23s, but the deadline leaves it 22.75s`: {pool(23 * time.Second), pool(22 * time.Second)},
		`lastcall.yaml: finding: The wait can end after 1s(?s:.*)wait.min to 2s`:                 {fx.Options(hooks(server), config.Set("shutdown.wait.min", "1s")), hooks(server)},
		`finding: nacos is a registry, but there is no server`:                                   {hooks(registry), hooks(registry, server)},
		`finding: db takes pool, but stops after it(?s:.*)After: "pool"`:                         {storeTakesPool(), storeTakesPool("pool")},
		`finding: events may drain for 24.75s, but after 20s(?s:.*)rebalance_timeout`:            {consumer(20 * time.Second), consumer(25 * time.Second)},
		`finding: The app has no hooks`:                                                          {fx.Options(), hooks(server)},
		`note: The wait lasts its maximum of 10s, because own does not(?s:.*)httpwatch`:          {hooks(hook{Name: "own", Stage: lifecycle.Server}), hooks(server)},
		`finding: The wait may last 38s, but the deadline ends it after 1[34][.\d]*s(?s:.*)Raise fx.StopTimeout`: {
			fx.Options(hooks(server), fx.StopTimeout(15*time.Second), config.Set("shutdown.wait.max", "38s")), fx.Options(hooks(server), fx.StopTimeout(15*time.Second)),
		},
		`note: \S+ is a plain fx.Hook`: {fx.Invoke(plain), fx.Options(fx.Invoke(plain), lifecycle.Assign(plain, lifecycle.Store))},
	} {
		for i, want := range []string{want, ""} {
			wantRemarks(t, check.Service{Inspection: plan.Inspection{Order: planOf(t, apps[i])}, Callers: callerkind.Named("push")}, want)
		}
	}
}

func TestADiffIsInWordsAndLeavesOutWhatFollows(t *testing.T) {
	pool, redis, db := hook{Name: "pool", Stage: lifecycle.Worker}, hook{Name: "redis", Stage: lifecycle.Store}, hook{Name: "db", Stage: lifecycle.Store}
	with := func(h hook, change func(*hook)) hook { change(&h); return h }
	old := planOf(t, hooks(server, pool, redis, db))
	for _, c := range []struct {
		now  fx.Option
		want []string
	}{
		{hooks(db, redis, pool, server), nil},
		{hooks(server, pool, db, with(redis, func(h *hook) { h.Before = []string{"pool"} })), []string{"redis now closes before pool"}},
		{hooks(server, redis, db), []string{"pool is gone"}},
		{hooks(server, pool, redis, db, hook{Name: "admin", Stage: lifecycle.Monitor}), []string{"admin is new, in the stage monitor, after db and redis"}},
		{hooks(server, pool, redis, with(db, func(h *hook) { h.Stage = lifecycle.Worker })), []string{
			"db is now in the stage worker, and was in store", "db now stops before redis", "pool no longer stops before db; they now stop side by side",
		}},
		{fx.Options(hooks(server, pool, redis, db), config.Set("shutdown.timeout", "1m")), []string{"the deadline is now 1m0s, and was 25s"}},
		{hooks(server, redis, db, with(pool, func(h *hook) { h.Before = []string{"db"} })), []string{"the order is the same, but the reasons for it or the latest ends are not"}},
	} {
		var got []string
		for _, change := range check.Diff(old, planOf(t, c.now)) {
			got = append(got, change.Text)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAutoCallersNeedAMaximumThatCoversTheLongestCache(t *testing.T) {
	for most, want := range map[string]string{"10s": "lasts 10s at most(?s:.*)shutdown.wait.max to 38s", "38s": ""} {
		wantRemarks(t, check.Service{Inspection: plan.Inspection{Order: planOf(t, hooks(server), config.Set("shutdown.timeout", "65s"), config.Set("shutdown.wait.max", most))}, Callers: callerkind.Auto}, want)
	}
}
