//go:build unix

package scaffold_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/graph"
)

// stdoutOf leaves out the progress.
func stdoutOf(t *testing.T, dir, args string, env ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := withEnv(command(dir, scaffold, strings.Fields(args)...), env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("scaffold %s: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func TestGraphNeedsNoServerAndIsTheSameAnywhere(t *testing.T) {
	t.Parallel()
	example, elsewhere := filepath.Join(checkout, "generated-example"), newService(t)
	plan := stdoutOf(t, example, "graph --format json", "LASTCALL_SQL_PASSWORD=hunter2")
	if other := stdoutOf(t, elsewhere, "graph --format json", "LASTCALL_SQL_PASSWORD_FILE=/missing"); other != plan {
		t.Errorf("in another directory:\n%s\nwant:\n%s", other, plan)
	}
	if match(t, plan, `"source": "orders/schema.go:\d+"`); strings.Contains(plan, "hunter2") || strings.Contains(plan, checkout) {
		t.Errorf("the plan holds a secret or a path:\n%s", plan)
	}
	write(t, elsewhere, "saved.json", "\ufeff"+strings.ReplaceAll(plan, "\n", "\r\n"))
	for _, format := range graph.Formats {
		first := stdoutOf(t, elsewhere, "graph saved.json --format "+format)
		if match(t, first, "kafka.consumer.orders", "schema.go", "stage"); first != stdoutOf(t, elsewhere, "graph saved.json --format "+format) {
			t.Errorf("%s differs between two runs", format)
		}
	}
	match(t, stdoutOf(t, example, "graph --check --diff stop-plan.json"), "The plan is as in", "No findings")
}

func TestTheREADMEsPictureIsWhatGraphDraws(t *testing.T) {
	t.Parallel()
	picture := stdoutOf(t, checkout, "graph generated-example/stop-plan.json --format svg")
	if *update {
		write(t, checkout, "docs/example-plan.svg", picture)
	}
	if read(t, checkout, "docs/example-plan.svg") != picture {
		t.Error("docs/example-plan.svg is stale; run: go test ./test/scaffold -run Picture -update")
	}
}

func TestAChangedOrderFailsTheServicesTestUntilItIsUpdated(t *testing.T) {
	t.Parallel()
	dir := newService(t, "--with", "http,pool,redis")
	replaceIn(t, dir, "main.go", "package main\n", "package main\n\n// Every line has moved.\n")
	run(t, dir, "graph --diff stop-plan.json", 0)
	replaceIn(t, dir, "main.go", "orders.Module,", `orders.Module, fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "mine", Stage: lifecycle.Worker, After: []string{"redis"}, Before: []string{"pool.biz"}})
	}),`)
	match(t, start(t, command(dir, "go", "test", "-run", "Plan")).exit(1), "scaffold graph --update")
	match(t, run(t, dir, "graph --diff stop-plan.json", 1), "- redis now closes before pool.biz\n", "- mine is new")
	match(t, run(t, dir, "graph --update", 0), "Wrote README.md and stop-plan.json")
	match(t, read(t, dir, "README.md"), `"mine \(worker\)`)
	succeed(t, command(dir, "go", "test", "-run", "Plan"))
}

func TestGraphDrawsARealStop(t *testing.T) {
	t.Parallel()
	dir := newService(t, "--with", "http,pool")
	s := start(t, withEnv(command(dir, scaffold, "dev"), append([]string{
		"LASTCALL_SHUTDOWN_REPORT=report.json", "LASTCALL_APP_WORK_TIME=1h", "LASTCALL_POOL_BIZ_STOP_TIMEOUT=100ms",
	}, quick...)...))
	url, body := s.curlLine()
	match(t, call("POST", url, body), "^202")
	s.ctrlC()
	s.exit(1)
	match(t, run(t, dir, "graph --report report.json", 0), `(?m)^! pool.biz .*█.* forced, .*1 abandoned`, `(?m)^  http .* ok`)
	match(t, run(t, dir, "graph --report report.json --format svg", 0), `class="bad"`)
	match(t, run(t, dir, "graph --report stop-plan.json", 1), "is not a report")
	match(t, run(t, dir, "graph --report report.json --format dot", 2), "text, svg or html")
}

func TestGraphSaysWhyThereIsNoPlan(t *testing.T) {
	t.Parallel()
	dir := newService(t, "--with", "http")
	main := read(t, dir, "main.go")
	for body, want := range map[string]string{
		"missing()":                      `does not build(?s:.*)undefined: missing`,
		"":                               "never calls lifecycle.Module",
		"options()":                      "ended without starting its fx app",
		`options(); panic("out of tea")`: `failed before it had a plan(?s:.*)out of tea`,
	} {
		write(t, dir, "main.go", strings.Replace(main, "fx.New(options()).Run()", body, 1))
		match(t, run(t, dir, "graph", 1), want)
	}
	write(t, dir, "main.go", strings.Replace(main, "fx.New(options()).Run()", "for options() != nil {}", 1))
	match(t, run(t, dir, "graph --timeout 200ms", 1), "did not reach its start in 200ms")

	write(t, dir, "cmd/a/main.go", main)
	write(t, dir, "cmd/b/main.go", main)
	must(t, os.Remove(filepath.Join(dir, "main.go")))
	match(t, run(t, dir, "graph", 1), `2 apps(?s:.*)cmd/a\s+cmd/b`)
}
