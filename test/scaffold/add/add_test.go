//go:build unix

package add_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

// writeShop writes an existing fx app, as the module example.com/shop in dir.
func writeShop(t *testing.T, dir string) string {
	shell.Write(t, dir, "main.go", shell.Read(t, "testdata/shop.go"))
	shell.Write(t, dir, "go.mod", "module example.com/shop\n\ngo 1.24\n\nrequire go.uber.org/fx v1.24.0\n")
	shell.Write(t, dir, "go.sum", shell.Read(t, shell.Checkout, "go.sum"))
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy"))
	return dir
}

// harmless runs a command that must leave dir as it was.
func harmless(t *testing.T, dir, args string, status int) string {
	t.Helper()
	before := shell.Tree(t, dir)
	out := shell.Run(t, dir, args, status)
	if !maps.Equal(shell.Tree(t, dir), before) {
		t.Fatalf("scaffold %s changed the tree:\n%s", args, out)
	}
	return out
}

func TestAnExistingAppIsAdoptedAsTheAdviceSays(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Match(t, harmless(t, dir, "graph", 1), "does not use Lastcall")
	shell.Match(t, harmless(t, dir, "add sql", 1), `already provides \*database/sql.DB, at main.go:\d+.*add sql:NAME`)
	const add = "add admin nacos pool:mail sql:reports --db sqlite"
	shell.Match(t, harmless(t, dir, add+" --dry-run", 0), `(?m)^\+\t\tsqldb.Named\("reports"\),`, `(?m)^\+replace `, `(?m)^\+    reports:`, "dry run")
	out := shell.Run(t, dir, add, 0)
	shell.Match(t, harmless(t, dir, add, 0), "has that already")
	shell.Match(t, out, "grace period must be raised.*terminationGracePeriodSeconds: 70")
	shell.Match(t, shell.Read(t, dir, "lastcall.yaml"), `timeout: 65s\n`, `max: 38s #`)
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy", "-diff"))
	shell.Match(t, shell.Run(t, dir, "graph --check", 1), `nacos is a registry, but there is no server`, `main.go:\d+: note: main.newServer is a plain`)

	advice := regexp.MustCompile(`lifecycle.Assign\(newServer, lifecycle.Server\),`).FindString(out)
	shell.ReplaceIn(t, dir, "main.go", "lifecycle.Module(),", "lifecycle.Module(),"+advice)
	shell.ReplaceIn(t, dir, "lastcall.yaml", "# advertise_port", "advertise_port")
	s := shell.Start(t, shell.Command(dir, shell.Scaffold, "dev"))
	s.Expect(`registered .*addr=127.0.0.1:8080(?s:.*)Running`)
	s.CtrlC()
	shell.Match(t, s.Exit(0), "database closed", `(?s)\n  nacos .*\n  wait .* \d+ms +ok\n  main.newServer .*\n  main.newDB .*\n  admin `)

	shell.ReplaceIn(t, dir, "main.go", `"127.0.0.1:0"`, `"127.0.0.1:"+os.Getenv("PORT")`)
	shell.ReplaceIn(t, dir, "main.go", `"net/http"`, `"net/http"; "os"`)
	shell.Write(t, dir, "drill.yaml", "version: 1\ncaller_lag: 0s\nhttp: {rate: 20, requests: [{path: /, status: 404}]}\n")
	drill := shell.Command(dir, shell.Scaffold, "drill", "--replicas", "1", "--steady", "200ms")
	shell.Match(t, shell.Start(t, shell.WithEnv(drill, "LASTCALL_SHUTDOWN_WAIT_MAX=2s")).Exit(0), "behind nacos", "Passed")
}

func TestAnAppOnPostgresRunsOnSQLiteAsTheAdviceSays(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Run(t, dir, "add sql:reports", 0)
	advice := regexp.MustCompile(`(?s)//go:build.*?sqlite"\n`).FindString(shell.Run(t, dir, "dev", 1))
	shell.Write(t, dir, "dev.go", advice)
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy"))
	s := shell.Start(t, shell.Command(dir, shell.Scaffold, "dev"))
	s.Expect("INFO started") // with no server or probe to ask, dev says "Running" sooner
	s.CtrlC()
	if out := s.Exit(0); strings.Contains(out, "go:build") {
		t.Errorf("the advice came again:\n%s", out)
	}
}

func TestEveryModuleAddsUpToAnAppThatHasAPlan(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Run(t, dir, "add admin httpserver,grpc nacos pool kafka kafka:audit sql:a redis redis:b client:billing jobs --runtime "+shell.Checkout, 0)
	shell.Run(t, dir, "add zookeeper", 0)
	shell.ReplaceIn(t, dir, "lastcall.yaml", "# registry", "registry")
	out := shell.Run(t, dir, "graph", 0)
	for step := range strings.FieldsSeq("admin http grpc nacos zookeeper pool.biz sql.a redis redis.b client.billing") {
		shell.Match(t, out, `(?m)^[ *] `+step+" ")
	}
}

func TestAFailedOrInterruptedAddLeavesTheTreeAsItWas(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Succeed(t, shell.Command(dir, "go", "mod", "vendor"))
	broken := shell.CopyCheckout(t)
	shell.Write(t, broken, "modules/admin/broken.go", "package admin\n\nvar _ int = \"tea\"\n")
	shell.Match(t, harmless(t, dir, "add admin --runtime "+broken, 1), `would not build(?s:.*)broken.go:3.*"tea"`, "Every file is as it was")

	// The build waits in a stand-in for the go command.
	bin := t.TempDir()
	shell.Write(t, bin, "go", "#!/bin/sh\n[ \"$1\" = build ] && touch \"$0.held\" && exec sleep 600\nPATH=${PATH#*:} exec go \"$@\"\n")
	shell.Must(t, os.Chmod(filepath.Join(bin, "go"), 0o755))
	before := shell.Tree(t, dir)
	s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "add", "admin"), "PATH="+bin+":"+os.Getenv("PATH")))
	s.Until("the build", func() bool { _, err := os.Stat(filepath.Join(bin, "go.held")); return err == nil })
	s.Signal(syscall.SIGINT)
	if shell.Match(t, s.Exit(1), "interrupted"); !maps.Equal(shell.Tree(t, dir), before) {
		t.Error("the tree has changed")
	}

	shell.Run(t, dir, "add admin", 0)
	shell.Match(t, shell.Read(t, dir, "vendor/modules.txt"), library.Module+"/modules/admin")
}

func TestAddRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	for args, want := range map[string]string{
		"add":                  "choose from lifecycle, admin",
		"add reddis":           `unknown module "reddis"`,
		"add nacos:b":          "only one nacos",
		`add pool:a"b`:         "cannot name a pool",
		"add redis --db mysql": "no effect without sql",
		"add sql --db oracle":  "choose from postgres",
	} {
		shell.Match(t, harmless(t, dir, args, 2), want)
	}
	shell.Write(t, dir, "broken.go", "package main\n\nvar _ = missing\n")
	shell.Match(t, harmless(t, dir, "add admin", 1), `does not build as it is(?s:.*)undefined: missing`)

	// A wrapper that it cannot see through gets the lines to paste, and those work.
	shell.Write(t, dir, "broken.go", "package main\n\nimport \"go.uber.org/fx\"\n\nvar build = fx.New\n")
	shell.ReplaceIn(t, dir, "main.go", "fx.New(", "build(")
	paste := regexp.MustCompile(`(?s)fx.Module:\n(.*)with these imports:\n(.*)Then`).FindStringSubmatch(harmless(t, dir, "add admin", 1))
	shell.ReplaceIn(t, dir, "main.go", "build(", "build("+paste[1])
	shell.ReplaceIn(t, dir, "main.go", "import (", "import ("+paste[2])
	shell.Run(t, dir, "upgrade", 0)
	shell.Match(t, shell.Run(t, dir, "graph", 0), `(?m)^\* admin `)
}

func TestAddFindsANestedModuleInAWorkspace(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dir := writeShop(t, filepath.Join(root, "services/shop"))
	shell.Write(t, root, "go.work", "go 1.24\n\nuse (\n\t./common\n\t./services/shop\n)\n")
	shell.Write(t, root, "common/go.mod", "module example.com/common\n\ngo 1.24\n")
	shell.Write(t, root, "common/common.go", "package common\n")
	shell.ReplaceIn(t, dir, "main.go", "\t\"go.uber.org/fx\"", "\t_ \"example.com/common\"\n\t\"go.uber.org/fx\"")
	shell.Match(t, shell.Run(t, root, "add admin", 0), `Added lifecycle admin to the app at services/shop/main.go:\d+`)
	shell.Succeed(t, shell.Command(root, "go", "vet", "./services/shop"))

	shell.Must(t, os.CopyFS(filepath.Join(root, "tools/report"), os.DirFS(writeShop(t, t.TempDir())))) // the workspace does not list it
	shell.Match(t, harmless(t, root, "add pool", 1), `found 2 fx apps(?s:.*)--at tools/report/main.go:\d+`)
	shell.Run(t, root, "add pool --at tools/report/main.go", 0)
}

func TestAGeneratedServiceGetsTheSampleAndKeepsItsEdits(t *testing.T) {
	t.Parallel()
	dir, whole := shell.NewService(t, "--with", "http"), shell.NewService(t, "--with", "http,sql,redis,grpc,jobs,nacos")
	edits := func(dir string) {
		shell.ReplaceIn(t, dir, "internal/orders/http.go", "1 << 16", "1 << 10")
		shell.ReplaceIn(t, dir, "internal/orders/module.go", "// Module adds the sample", "// Module adds my code")
		shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "replicas: 2", "replicas: 7")
		shell.Write(t, dir, "lastcall.yaml", strings.ReplaceAll(shell.Read(t, dir, "lastcall.yaml"), "\n", "\r\n"))
	}
	edits(dir)
	edits(whole)
	shell.Run(t, dir, "add sql redis", 0)
	shell.Run(t, dir, "add grpc jobs nacos", 0)
	got := shell.Tree(t, dir)
	for name, want := range shell.Tree(t, whole) {
		if got[name] != want {
			t.Errorf("%s is not as new writes it:\n%s\nwant:\n%s", name, got[name], want)
		}
	}

	// With the sample replaced, the module and its deployment settings still come.
	shell.ReplaceIn(t, dir, "internal/orders/service.go", "// Place accepts an order and completes it.", "// Place is mine now.")
	mine := shell.Read(t, dir, "internal/orders/service.go")
	shell.Match(t, shell.Run(t, dir, "add kafka pool:mail sql:reports redis:cache", 0), "because of your edits: internal/orders/service.go", "sample was left out", "Refreshed the plan")
	shell.Match(t, shell.Read(t, dir, "compose.yaml")+shell.Read(t, dir, "deploy/kubernetes.yaml"), `(?s)apache/kafka.*replicas: 7.*KAFKA_BROKERS`)
	if shell.Read(t, dir, "internal/orders/service.go") != mine {
		t.Error("an edited file has changed")
	}
	shell.Succeed(t, shell.Command(dir, "go", "test", "./..."))
}

func TestUpgradeRefreshesTheCopyAndSparesEdits(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	shell.Run(t, shell.Checkout, "new "+dir+" --with http", 0)
	current := shell.Tree(t, dir)
	shell.Match(t, harmless(t, dir, "upgrade", 0), "up to date")

	// An older copy: one file differs, one has since been removed, and one added.
	lib := filepath.Join(dir, library.Dir)
	older := shell.Read(t, lib, "lifecycle/wait.go") + "\n// older\n"
	shell.ReplaceIn(t, lib, library.SumFile, library.Sum([]byte(shell.Read(t, lib, "lifecycle/wait.go"))), library.Sum([]byte(older)))
	shell.Write(t, lib, library.SumFile, shell.Read(t, lib, library.SumFile)+library.Sum([]byte("package lifecycle\n"))+"  lifecycle/gone.go\n")
	shell.Write(t, lib, "lifecycle/gone.go", "package lifecycle\r\n") // as git on Windows leaves it
	shell.Must(t, os.RemoveAll(filepath.Join(lib, "modules/jobs")))
	shell.Must(t, os.Remove(filepath.Join(lib, "modules/nacos/readback.go")))
	shell.Match(t, harmless(t, dir, "add nacos", 1), `too old for nacos; run "scaffold upgrade" first`)
	shell.ReplaceIn(t, dir, "go.mod", "go.uber.org/fx v1.24.0", "go.uber.org/fx v1.23.0")

	shell.Write(t, lib, "lifecycle/wait.go", older+"// mine\n")
	shell.Match(t, harmless(t, dir, "upgrade", 1), `overwrite your edits to:\s+third_party/lastcall/lifecycle/wait.go\n`)
	shell.Write(t, lib, "lifecycle/wait.go", older)
	changes := []string{"wait.go: changed", "gone.go: removed", "jobs/module.go: added", `(?m)^\+\tgo.uber.org/fx v1.24.0`}
	shell.Match(t, harmless(t, dir, "upgrade --dry-run", 0), changes...)
	shell.Match(t, shell.Run(t, dir, "upgrade", 0), changes...)
	if !maps.Equal(shell.Tree(t, dir), current) {
		t.Error("the service is not as new writes it")
	}
	shell.Match(t, harmless(t, filepath.Join(shell.Checkout, "generated-example"), "upgrade", 1), "has no copy")
}

func TestUpgradeTellsAServiceWithTheOldDefaultsWhatToChange(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	shell.Run(t, shell.Checkout, "new "+dir+" --with nacos", 0)
	if out := harmless(t, dir, "upgrade", 0); strings.Contains(out, "To change") {
		t.Errorf("a new service gets advice:\n%s", out)
	}
	shell.ReplaceIn(t, dir, "scaffold.json", `"auto"`, `"push"`)
	shell.ReplaceIn(t, dir, "lastcall.yaml", "max: 38s", "max: 10s")
	shell.ReplaceIn(t, dir, "lastcall.yaml", "on_hangup: true", "")
	shell.ReplaceIn(t, dir, filepath.Join(library.Dir, library.SumFile), "lifecycle/callers.go", "lifecycle/older.go")
	shell.Match(t, harmless(t, dir, "upgrade --dry-run", 0),
		"shutdown.wait.max to 38s and shutdown.timeout to 65s.*terminationGracePeriodSeconds: 70", "now uses public", "shutdown.on_hangup")
	shell.ReplaceIn(t, dir, "scaffold.json", `"push"`, `"spring-cloud"`)
	shell.ReplaceIn(t, dir, "lastcall.yaml", "min: 2s", "min: 36s")
	shell.Match(t, harmless(t, dir, "upgrade --dry-run", 0), "shutdown.wait.min and shutdown.wait.max to 38s")
}
