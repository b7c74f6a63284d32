//go:build unix

package scaffold_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/cmd/graph"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// stdoutOf leaves out the progress.
func stdoutOf(t *testing.T, dir, args string, env ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := shell.WithEnv(shell.Command(dir, shell.Scaffold, strings.Fields(args)...), env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("scaffold %s: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func TestGraphNeedsNoServerAndIsTheSameAnywhere(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	example, elsewhere := filepath.Join(shell.Checkout, "generated-example"), shell.NewService(t)
	plan := stdoutOf(t, example, "graph --format json", "LASTCALL_SQL_PASSWORD=hunter2")
	if other := stdoutOf(t, elsewhere, "graph --format json", "LASTCALL_SHUTDOWN_WAIT_MIN=7s"); other != plan {
		t.Errorf("in another directory:\n%s\nwant:\n%s", other, plan)
	}
	if shell.Match(t, plan, `"source": "orders/events.go:\d+"`, `"kafka.consumer.orders",\s+"stage": "consumer",\s+"source": "orders/`); strings.Contains(plan, "hunter2") || strings.Contains(plan, shell.Checkout) {
		t.Errorf("the plan holds a secret or a path:\n%s", plan)
	}
	shell.Write(t, elsewhere, "saved.json", "\ufeff"+strings.ReplaceAll(plan, "\n", "\r\n"))
	for _, format := range graph.Formats {
		first := stdoutOf(t, elsewhere, "graph saved.json --format "+format)
		if shell.Match(t, first, "kafka.consumer.orders", "events.go", "stage"); first != stdoutOf(t, elsewhere, "graph saved.json --format "+format) {
			t.Errorf("%s differs between two runs", format)
		}
	}
	shell.Match(t, stdoutOf(t, example, "graph --check --diff stop-plan.json"), "The plan is as in", "No findings")
}

func TestTheREADMEsPictureIsWhatGraphDraws(t *testing.T) {
	t.Parallel()
	picture := stdoutOf(t, shell.Checkout, "graph generated-example/stop-plan.json --format svg")
	if *update {
		shell.Write(t, shell.Checkout, "docs/example-plan.svg", picture)
	}
	if shell.Read(t, shell.Checkout, "docs/example-plan.svg") != picture {
		t.Error("docs/example-plan.svg is stale; run: go test ./test/scaffold -run Picture -update")
	}
}

func TestAChangedOrderFailsTheServicesTestUntilItIsUpdated(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "http,pool,redis")
	shell.ReplaceIn(t, dir, "main.go", "package main\n", "package main\n\n// Every line has moved.\n")
	shell.Run(t, dir, "graph --diff stop-plan.json", 0)
	shell.Match(t, shell.Run(t, dir, "graph --diff missing.json", 1), `missing.json.*"scaffold graph --update" writes`)
	shell.ReplaceIn(t, dir, "main.go", "example.Route,", `example.Route, fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "mine", Stage: lifecycle.Worker, After: []string{"redis"}, Before: []string{"pool.biz"}})
	}),`)
	shell.Match(t, shell.Start(t, shell.Command(dir, "go", "test", "-run", "Plan")).Exit(1), "scaffold graph --update")
	shell.Match(t, shell.Run(t, dir, "graph --diff stop-plan.json", 1), "- redis now closes before pool.biz\n", "- mine is new")
	shell.Match(t, shell.Run(t, dir, "graph --update", 0), "Wrote README.md and stop-plan.json")
	shell.Match(t, shell.Read(t, dir, "README.md"), `"mine \(worker\)`)
	shell.Succeed(t, shell.Command(dir, "go", "test", "-run", "Plan"))
}

func TestGraphTakesAProfileAndFollowsThatOfADeployment(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "http", "--blank")
	shell.Write(t, dir, "lastcall.prod.yaml", "shutdown: {timeout: 90s}\n")
	shell.Match(t, stdoutOf(t, dir, "graph --profile prod"), "Deadline 90s")
	shell.Match(t, shell.Run(t, dir, "graph --profile prd", 1), "the profile prd has no file")
	shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "          env:\n", "          env:\n            - {name: LASTCALL_PROFILE, value: prod}\n")
	shell.Match(t, shell.Run(t, dir, "graph --check", 1), `the deadline\s+\(1m30s\)`)
	shell.ReplaceIn(t, dir, "Dockerfile", "lastcall*.yaml", "lastcall.yaml")
	shell.Match(t, shell.Run(t, dir, "graph --check", 1), `the\s+profile\s+prod\s+has\s+no\s+file`)
}

func TestGraphDrawsARealStop(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "http,pool")
	shell.ReplaceIn(t, dir, "internal/example/pool.go", "return nil", "<-ctx.Done()\nreturn ctx.Err()")
	s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "dev"), append([]string{
		"LASTCALL_SHUTDOWN_REPORT=report.json", "LASTCALL_POOL_BIZ_STOP_TIMEOUT=100ms",
	}, shell.Quick...)...))
	url, body := s.CurlLine()
	shell.Match(t, shell.Call("POST", url, body), "^200")
	s.CtrlC()
	s.Exit(1)
	shell.Match(t, shell.Run(t, dir, "graph --report report.json", 0), `(?m)^! pool.biz .*█.* forced, .*1 abandoned`, `(?m)^  http .* ok`)
	shell.Match(t, shell.Run(t, dir, "graph --report report.json --format svg", 0), `class="bad"`)
	shell.Match(t, shell.Run(t, dir, "graph --report stop-plan.json", 1), "is not a report")
	shell.Match(t, shell.Run(t, dir, "graph --report report.json --format dot", 2), "text, svg or html")
}

func TestGraphSaysWhyThereIsNoPlan(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "http")
	main := shell.Read(t, dir, "main.go")
	for body, want := range map[string]string{
		"missing()":                      `does not build(?s:.*)undefined: missing`,
		"":                               "never calls lifecycle.Module",
		"options()":                      "ended without starting its fx app",
		`options(); panic("out of tea")`: `failed before it had a plan(?s:.*)out of tea`,
	} {
		shell.Write(t, dir, "main.go", strings.Replace(main, "fx.New(options()).Run()", body, 1))
		shell.Match(t, shell.Run(t, dir, "graph", 1), want)
	}
	shell.Write(t, dir, "main.go", strings.Replace(main, "fx.New(options()).Run()", "for options() != nil {}", 1))
	shell.Match(t, shell.Run(t, dir, "graph --timeout 200ms", 1), "did not reach its start in 200ms")

	shell.Write(t, dir, "cmd/a/main.go", main)
	shell.Write(t, dir, "cmd/b/main.go", main)
	shell.Must(t, os.Remove(filepath.Join(dir, "main.go")))
	shell.Match(t, shell.Run(t, dir, "graph", 1), `2 apps(?s:.*)cmd/a\s+cmd/b`)
}

func TestWhatWouldFailTheStartIsAFindingOnItsLine(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "http,nacos,sql", "--blank")
	shell.Write(t, dir, "../.git/HEAD", "")
	const manifest = "deploy/kubernetes.yaml"
	generated := shell.Read(t, dir, manifest)
	with := func(variables string) string { return strings.Replace(generated, "env:\n", "env:\n"+variables, 1) }
	shell.Write(t, dir, manifest, with("            - {name: LASTCALL_NACOS_USERNAME, value: me}\n"+
		"            - {name: LASTCALL_NACOS_PASSWORD, valueFrom: {secretKeyRef: {name: s, key: k}}}\n"))
	shell.Match(t, shell.Run(t, dir, "graph --check", 0), `\)\nNo findings`)

	var rendered []string
	for _, variable := range []string{"NACOS_USERNAME, value: me", "SHUTDOWN_WAIT_MIN, value: 0s", "HTTP_ADR, value: x", `ADMIN_ADDR, value: ":8080"`, "SQL_DRIVER, value: mysql"} {
		rendered = append(rendered, with("            - {name: LASTCALL_"+variable+"}\n"))
	}
	cmd := shell.Command(dir, shell.Scaffold, "graph", "--check", "--manifests", "-")
	cmd.Stdin = strings.NewReader(strings.Join(rendered, "---\n"))
	out, _ := cmd.CombinedOutput()
	shell.Match(t, string(out), `standard input:\d+: finding: As orders .* username and password go together`, `finding: .*The wait can end after 0s`,
		`finding: .*unknown setting LASTCALL_HTTP_ADR`, `finding: .*are one port`, `finding: .*sql.driver is mysql, which this program does not link`)
	shell.Match(t, shell.Run(t, dir, "graph --check --manifests go.sum", 1), "--manifests: go.sum: it holds no Kubernetes object")

	shell.ReplaceIn(t, dir, "main.go", "admin.Module(),", `admin.Module(), fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "a,b%", Stage: lifecycle.Server, Addr: func() net.Addr { return nil }})
	}),`)
	shell.ReplaceIn(t, dir, "main.go", "import (", "import (\n\"net\"")
	shell.Match(t, shell.Run(t, dir, "graph --check --diff stop-plan.json --format github", 1),
		`(?m)^::error file=orders/lastcall.yaml,line=\d+,title=Lastcall finding::The start would fail: there are several servers.*%0A`,
		`(?m)^::error file=orders/main.go,line=\d+,title=The stop plan has changed::a,b%25 is new`)
}
