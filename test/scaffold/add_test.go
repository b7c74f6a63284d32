//go:build unix

package scaffold_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/library"
)

// writeShop writes an existing fx app, as the module example.com/shop in dir.
func writeShop(t *testing.T, dir string) string {
	write(t, dir, "main.go", read(t, "testdata/shop.go"))
	write(t, dir, "go.mod", "module example.com/shop\n\ngo 1.24\n\nrequire go.uber.org/fx v1.24.0\n")
	write(t, dir, "go.sum", read(t, checkout, "go.sum"))
	succeed(t, command(dir, "go", "mod", "tidy"))
	return dir
}

func run(t *testing.T, dir, args string, status int) string {
	t.Helper()
	return start(t, command(dir, scaffold, strings.Fields(args)...)).exit(status)
}

// harmless runs a command that must leave dir as it was.
func harmless(t *testing.T, dir, args string, status int) string {
	t.Helper()
	before := tree(t, dir)
	out := run(t, dir, args, status)
	if !maps.Equal(tree(t, dir), before) {
		t.Fatalf("scaffold %s changed the tree:\n%s", args, out)
	}
	return out
}

func replaceIn(t *testing.T, dir, name, old, with string) {
	t.Helper()
	text := read(t, dir, name)
	if !strings.Contains(text, old) {
		t.Fatalf("%s has no %q:\n%s", name, old, text)
	}
	write(t, dir, name, strings.Replace(text, old, with, 1))
}

func TestAnExistingAppIsAdoptedAsTheAdviceSays(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	match(t, harmless(t, dir, "graph", 1), "does not use Lastcall")
	match(t, harmless(t, dir, "add sql", 1), `already provides \*database/sql.DB, at main.go:\d+.*add sql:NAME`)
	const add = "add admin nacos pool:mail sql:reports --db sqlite"
	match(t, harmless(t, dir, add+" --dry-run", 0), `(?m)^\+\t\tsqldb.Named\("reports"\),`, `(?m)^\+replace `, `(?m)^\+    reports:`, "dry run")
	out := run(t, dir, add, 0)
	match(t, harmless(t, dir, add, 0), "has that already")
	succeed(t, command(dir, "go", "mod", "tidy", "-diff"))
	match(t, run(t, dir, "graph --check", 1), `nacos is a registry, but there is no server`, `main.go:\d+: note: main.newServer is a plain`)

	advice := regexp.MustCompile(`lifecycle.Assign\(newServer, lifecycle.Server\),`).FindString(out)
	replaceIn(t, dir, "main.go", "lifecycle.Module(),", "lifecycle.Module(),"+advice)
	replaceIn(t, dir, "lastcall.yaml", "# advertise_port", "advertise_port")
	s := start(t, withEnv(command(dir, scaffold, "dev"), "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s"))
	s.expect(`registered .*addr=127.0.0.1:8080(?s:.*)Running`)
	s.ctrlC()
	match(t, s.exit(0), "database closed", `(?s)\n  nacos .*\n  wait .*\n  main.newServer .*\n  main.newDB .*\n  admin `)
}

func TestEveryModuleAddsUpToAnAppThatHasAPlan(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	run(t, dir, "add admin httpserver,grpc nacos pool kafka sql:a redis redis:b client:billing jobs --runtime "+checkout, 0)
	run(t, dir, "add zookeeper", 0)
	replaceIn(t, dir, "lastcall.yaml", "# registry", "registry")
	out := run(t, dir, "graph", 0)
	for step := range strings.FieldsSeq("admin http grpc nacos zookeeper pool.biz sql.a redis redis.b client.billing") {
		match(t, out, `(?m)^[ *] `+step+" ")
	}
}

func TestAFailedOrInterruptedAddLeavesTheTreeAsItWas(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	succeed(t, command(dir, "go", "mod", "vendor"))
	broken := copyCheckout(t)
	write(t, broken, "modules/admin/broken.go", "package admin\n\nvar _ int = \"tea\"\n")
	match(t, harmless(t, dir, "add admin --runtime "+broken, 1), `would not build(?s:.*)broken.go:3.*"tea"`, "Every file is as it was")

	// The build waits in a stand-in for the go command.
	bin := t.TempDir()
	write(t, bin, "go", "#!/bin/sh\n[ \"$1\" = build ] && touch \"$0.held\" && exec sleep 600\nPATH=${PATH#*:} exec go \"$@\"\n")
	must(t, os.Chmod(filepath.Join(bin, "go"), 0o755))
	before := tree(t, dir)
	s := start(t, withEnv(command(dir, scaffold, "add", "admin"), "PATH="+bin+":"+os.Getenv("PATH")))
	s.until("the build", func() bool { _, err := os.Stat(filepath.Join(bin, "go.held")); return err == nil })
	s.Signal(syscall.SIGINT)
	if match(t, s.exit(1), "interrupted"); !maps.Equal(tree(t, dir), before) {
		t.Error("the tree has changed")
	}

	run(t, dir, "add admin", 0)
	match(t, read(t, dir, "vendor/modules.txt"), library.Module+"/modules/admin")
}

func TestAddRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	for args, want := range map[string]string{
		"add":                  "choose from lifecycle, admin",
		"add reddis":           `unknown module "reddis"`,
		"add kafka:b":          "only one kafka",
		`add pool:a"b`:         "cannot name a pool",
		"add redis --db mysql": "no effect without sql",
		"add sql --db oracle":  "choose from postgres",
	} {
		match(t, harmless(t, dir, args, 2), want)
	}
	write(t, dir, "broken.go", "package main\n\nvar _ = missing\n")
	match(t, harmless(t, dir, "add admin", 1), `does not build as it is(?s:.*)undefined: missing`)

	// A wrapper that it cannot see through gets the lines to paste, and those work.
	write(t, dir, "broken.go", "package main\n\nimport \"go.uber.org/fx\"\n\nvar build = fx.New\n")
	replaceIn(t, dir, "main.go", "fx.New(", "build(")
	paste := regexp.MustCompile(`(?s)fx.Module:\n(.*)with these imports:\n(.*)Then`).FindStringSubmatch(harmless(t, dir, "add admin", 1))
	replaceIn(t, dir, "main.go", "build(", "build("+paste[1])
	replaceIn(t, dir, "main.go", "import (", "import ("+paste[2])
	run(t, dir, "upgrade", 0)
	match(t, run(t, dir, "graph", 0), `(?m)^\* admin `)
}

func TestAddFindsANestedModuleInAWorkspace(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dir := writeShop(t, filepath.Join(root, "services/shop"))
	write(t, root, "go.work", "go 1.24\n\nuse (\n\t./common\n\t./services/shop\n)\n")
	write(t, root, "common/go.mod", "module example.com/common\n\ngo 1.24\n")
	write(t, root, "common/common.go", "package common\n")
	replaceIn(t, dir, "main.go", "\t\"go.uber.org/fx\"", "\t_ \"example.com/common\"\n\t\"go.uber.org/fx\"")
	match(t, run(t, root, "add admin", 0), `Added lifecycle admin to the app at services/shop/main.go:\d+`)
	succeed(t, command(root, "go", "vet", "./services/shop"))

	must(t, os.CopyFS(filepath.Join(root, "tools/report"), os.DirFS(writeShop(t, t.TempDir())))) // the workspace does not list it
	match(t, harmless(t, root, "add pool", 1), `found 2 fx apps(?s:.*)--at tools/report/main.go:\d+`)
	run(t, root, "add pool --at tools/report/main.go", 0)
}

func TestAGeneratedServiceGetsTheSampleAndKeepsItsEdits(t *testing.T) {
	t.Parallel()
	dir, whole := newService(t, "--with", "http"), newService(t, "--with", "http,sql,redis,grpc,jobs")
	edits := func(dir string) {
		replaceIn(t, dir, "internal/orders/http.go", "1 << 16", "1 << 10")
		replaceIn(t, dir, "internal/orders/module.go", "// Module adds the sample", "// Module adds my code")
		replaceIn(t, dir, "deploy/kubernetes.yaml", "replicas: 2", "replicas: 7")
		write(t, dir, "lastcall.yaml", strings.ReplaceAll(read(t, dir, "lastcall.yaml"), "\n", "\r\n"))
	}
	edits(dir)
	edits(whole)
	run(t, dir, "add sql redis", 0)
	run(t, dir, "add grpc jobs", 0)
	got := tree(t, dir)
	for name, want := range tree(t, whole) {
		if got[name] != want {
			t.Errorf("%s is not as new writes it:\n%s\nwant:\n%s", name, got[name], want)
		}
	}

	// With the sample replaced, the module and its deployment settings still come.
	replaceIn(t, dir, "internal/orders/service.go", "// Place accepts an order and completes it.", "// Place is mine now.")
	mine := read(t, dir, "internal/orders/service.go")
	match(t, run(t, dir, "add kafka pool:mail", 0), "because of your edits: internal/orders/service.go", "sample was left out", "Refreshed the plan")
	match(t, read(t, dir, "compose.yaml")+read(t, dir, "deploy/kubernetes.yaml"), `(?s)apache/kafka.*replicas: 7.*KAFKA_BROKERS`)
	if read(t, dir, "internal/orders/service.go") != mine {
		t.Error("an edited file has changed")
	}
	succeed(t, command(dir, "go", "test", "./..."))
}

func TestUpgradeRefreshesTheCopyAndSparesEdits(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	run(t, checkout, "new "+dir+" --with http", 0)
	current := tree(t, dir)
	match(t, harmless(t, dir, "upgrade", 0), "up to date")

	// An older copy: one file differs, one has since been removed, and one added.
	lib := filepath.Join(dir, library.Dir)
	older := read(t, lib, "lifecycle/wait.go") + "\n// older\n"
	replaceIn(t, lib, library.SumFile, library.Sum([]byte(read(t, lib, "lifecycle/wait.go"))), library.Sum([]byte(older)))
	write(t, lib, library.SumFile, read(t, lib, library.SumFile)+library.Sum([]byte("package lifecycle\n"))+"  lifecycle/gone.go\n")
	write(t, lib, "lifecycle/gone.go", "package lifecycle\r\n") // as git on Windows leaves it
	must(t, os.RemoveAll(filepath.Join(lib, "modules/jobs")))
	replaceIn(t, dir, "go.mod", "go.uber.org/fx v1.24.0", "go.uber.org/fx v1.23.0")

	write(t, lib, "lifecycle/wait.go", older+"// mine\n")
	match(t, harmless(t, dir, "upgrade", 1), `overwrite your edits to:\s+third_party/lastcall/lifecycle/wait.go\n`)
	write(t, lib, "lifecycle/wait.go", older)
	changes := []string{"wait.go: changed", "gone.go: removed", "jobs/module.go: added", `(?m)^\+\tgo.uber.org/fx v1.24.0`}
	match(t, harmless(t, dir, "upgrade --dry-run", 0), changes...)
	match(t, run(t, dir, "upgrade", 0), changes...)
	if !maps.Equal(tree(t, dir), current) {
		t.Error("the service is not as new writes it")
	}
	match(t, harmless(t, filepath.Join(checkout, "generated-example"), "upgrade", 1), "has no copy")
}
