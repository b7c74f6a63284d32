package check_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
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
			c.Append(h)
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
	subject, err := check.Run(s)
	if got := draw.Remarks(subject.Remarks); err != nil || (got == "") != (want == "") || !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got %q, %v; want %q", got, err, want)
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
		`note: \S+ is a plain fx.Hook`:                                                           {fx.Invoke(plain), fx.Options(fx.Invoke(plain), lifecycle.Assign(plain, lifecycle.Store))},
	} {
		for i, want := range []string{want, ""} {
			wantRemarks(t, check.Service{Order: planOf(t, apps[i]), Callers: callerkind.Named("push")}, want)
		}
	}
}

func deployment(name, pod, container string) string {
	return "kind: Deployment\nmetadata: {name: " + name + "}\nspec:\n  template:\n    spec:\n      " + pod +
		"\n      containers:\n        - name: main\n          " + container + "\n"
}

func TestEachFindingInTheFilesAndItsAbsence(t *testing.T) {
	const manifest, grace = "deploy/app.yml", "terminationGracePeriodSeconds: "
	order := planOf(t, hooks(server))
	for _, c := range []struct{ file, text, want string }{
		{manifest, deployment("my-shop", grace+"20", ""), `app.yml:6: finding: The process is killed after 20s(?s:.*)to 30,`},
		{manifest, deployment("my-shop", grace+"26", ""), ""},
		{manifest, deployment("any", "", "lifecycle: {preStop: {sleep: {seconds: 6}}}"), `killed after 30s, but preStop \(6s\)`},
		{manifest, deployment("any", "", "lifecycle: {preStop: {sleep: {seconds: 4}}}"), ""},
		{manifest, deployment("any", "", `lifecycle: {preStop: {exec: {command: [/bin/sleep, 10]}}}`), `preStop \(10s\)`},
		{manifest, deployment("any", "", `lifecycle: {preStop: {httpGet: {port: 80}}}`), "note: The preStop hook is no sleep"},
		{manifest, deployment("any", "", `env: [{name: LASTCALL_SHUTDOWN_TIMEOUT, value: 1m}]`), `the deadline \(1m0s\)`},
		{manifest, deployment("redis", grace+"1", "") + "---\n- 1\n---\n" + deployment("my-shop", "", ""), ""},
		{manifest, deployment("a", grace+"1", "") + "---\n" + deployment("b", "", ""), "note: .*none of the 2 workloads"},
		{manifest, "{{- if .Values.on }}\n" + deployment("a", "", ""), "note: It was not checked"},
		{"vendor/app.yml", deployment("my-shop", grace+"1", ""), ""},

		{"Dockerfile", "FROM a\n\nentrypoint /app \\\n  # why\n  -v\n", "Dockerfile:3: finding: The entry point runs under a shell"},
		{"Dockerfile", "FROM a\nENTRYPOINT ['/app']\n", "under a shell"},
		{"build/app.dockerfile", "FROM a\nCMD [\"sh\", \"-c\", \"migrate && /app\"]\n", "under a shell"},
		{"Dockerfile", "FROM a AS Base\nCMD /app\nFROM --platform=b base\n", "Dockerfile:2: finding"},
		{"Dockerfile", "FROM a\nCMD /app\nFROM b\nENTRYPOINT [\"/app\"]\nCMD -v\n", ""},
		{"Dockerfile", "FROM a\nHEALTHCHECK \\\n  CMD curl\nCMD migrate && exec /app\n\\\n", ""},
	} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			wantRemarks(t, check.Service{Order: order, Name: "My_Shop", Files: fstest.MapFS{c.file: {Data: []byte(text)}}}, c.want)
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
		if got := check.Diff(old, planOf(t, c.now)); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAutoCallersNeedAMaximumThatCoversTheLongestCache(t *testing.T) {
	for most, want := range map[string]string{"10s": "lasts 10s at most(?s:.*)shutdown.wait.max to 38s", "38s": ""} {
		wantRemarks(t, check.Service{Order: planOf(t, hooks(server), config.Set("shutdown.wait.max", most)), Callers: callerkind.Auto}, want)
	}
}
