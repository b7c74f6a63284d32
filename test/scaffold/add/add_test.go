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

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// writeShop writes an existing fx app, as the module example.com/shop in dir.
func writeShop(t *testing.T, dir string) string {
	shell.Write(t, dir, "main.go", shell.Read(t, "testdata/shop.go"))
	shell.Write(t, dir, "go.mod", "module example.com/shop\n\ngo 1.24\n\nrequire go.uber.org/fx v1.24.0\n")
	shell.Write(t, dir, "go.sum", shell.Read(t, shell.Checkout, "go.sum"))
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy"))
	return dir
}

func TestAnExistingAppIsAdopted(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Match(t, shell.Harmless(t, dir, "graph", 1), "does not use Lastcall")
	shell.Match(t, shell.Harmless(t, dir, "add sql", 1), `already provides \*database/sql.DB, at main.go:\d+.*add sql:NAME`)
	const add = "add admin nacos pool:mail sql:reports --db sqlite"
	shell.Match(t, shell.Harmless(t, dir, add+" --dry-run", 0), `(?m)^\+\t\tsqldb.Named\("reports"\),`, `(?m)^\+replace `, `(?m)^\+    reports:`, "dry run")
	out := shell.Run(t, dir, add, 0)
	shell.Match(t, shell.Harmless(t, dir, add, 0), "has that already")
	shell.Match(t, out, "grace period must be raised.*terminationGracePeriodSeconds: 70")
	shell.Match(t, shell.Read(t, dir, "lastcall.yaml"), `timeout: 65s\n`, `max: 38s #`)
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy", "-diff"))
	shell.Match(t, shell.Read(t, dir, "main.go"), `lifecycle.Assign\(newServer, lifecycle.Server\),`)
	shell.Match(t, shell.Run(t, dir, "graph --check", 1), `finding: The start would fail: .*set nacos.advertise_port`, `main.go:\d+: note: main.newDB is a plain`)

	shell.ReplaceIn(t, dir, "lastcall.yaml", "# advertise_port", "advertise_port")
	s := shell.Start(t, shell.Command(dir, shell.Scaffold, "dev"))
	s.Expect(`registered .*addr=127.0.0.1:8080(?s:.*)Running`)
	s.CtrlC()
	shell.Match(t, s.Exit(0), "database closed", `(?s)\n  nacos .*\n  wait .* \d+ms +ok\n  main.newServer .*\n  main.newDB .*\n  admin `)

	shell.ReplaceIn(t, dir, "main.go", `"127.0.0.1:0"`, `"127.0.0.1:"+os.Getenv("PORT")`)
	shell.ReplaceIn(t, dir, "main.go", `"net/http"`, `"net/http"; "os"`)
	shell.Write(t, dir, "drill.yaml", "version: 1\ncaller_lag: 0s\nhttp: {rate: 20, requests: [{path: /, status: 404}]}\n")
	drill := shell.Command(dir, shell.Scaffold, "drill", "--quick", "--replicas", "1", "--steady", "200ms")
	shell.Match(t, shell.Start(t, shell.WithEnv(drill, "LASTCALL_SHUTDOWN_WAIT_MAX=2s")).Exit(0), "1 caller of nacos", "Passed")
}

func TestAnAppOnPostgresRunsOnSQLiteAsTheAdviceSays(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Run(t, dir, "add sql:reports", 0)
	advice := regexp.MustCompile(`(?s)//go:build.*?sqlite"\n`).FindString(shell.Run(t, dir, "dev", 1))
	shell.Write(t, dir, "dev.go", advice)
	shell.Match(t, shell.Run(t, dir, "dev", 1), `"scaffold upgrade" gives the copy`)
	shell.Match(t, shell.Run(t, dir, "upgrade", 0), "sqldb/sqlite/sqlite.go: added")
	s := shell.Start(t, shell.Command(dir, shell.Scaffold, "dev"))
	s.Expect(`(?s)INFO started.*Running`)
	s.CtrlC()
	if out := s.Exit(0); strings.Contains(out, "go:build") {
		t.Errorf("the advice came again:\n%s", out)
	}
}

func TestEveryModuleAddsUpToAnAppThatHasAPlan(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Run(t, dir, "add admin httpserver,grpc nacos pool kafka kafka:audit sql:a redis redis:b client:billing jobs --runtime "+shell.Checkout, 0)
	shell.Run(t, dir, "add zookeeper", 0)
	out := shell.Run(t, dir, "graph", 0)
	for step := range strings.FieldsSeq("admin http grpc nacos zookeeper pool.biz sql.a redis redis.b client.billing") {
		shell.Match(t, out, `(?m)^[ *] `+step+" ")
	}
}

func TestAFailedOrInterruptedAddLeavesTheTreeAsItWas(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Succeed(t, shell.Command(dir, "go", "mod", "vendor"))
	broken := shell.CopyCheckout(t)
	shell.Write(t, broken, "modules/admin/broken.go", "package admin\n\nvar _ int = \"tea\"\n")
	shell.Match(t, shell.Harmless(t, dir, "add admin --runtime "+broken, 1), `would not build(?s:.*)broken.go:3.*"tea"`, "Every file is as it was")

	before := shell.Tree(t, dir)
	s := heldInItsBuild(t, dir, "add", "admin")
	s.Signal(syscall.SIGINT)
	if shell.Match(t, s.Exit(1), "interrupted"); !maps.Equal(shell.Tree(t, dir), before) {
		t.Error("the tree has changed")
	}

	shell.Run(t, dir, "add admin", 0)
	shell.Match(t, shell.Read(t, dir, "vendor/modules.txt"), library.Module+"/modules/admin")
}

func TestAddRefusesWhatItCannotDo(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	for args, want := range map[string]string{
		"add":                   "choose from lifecycle, logging, admin",
		"add reddis":            `unknown module "reddis"`,
		"add nacos:b":           "only one nacos",
		`add pool:a"b`:          "cannot name a pool",
		"add redis --db mysql":  "no effect without sql",
		"add route":             "takes one name",
		"add job 9lives":        "begin with a letter",
		"add consumer Func":     "reserves it",
		"add job documentation": "reserves it",
		"add route a/../b":      "cannot be the name",
		"add sql --db oracle":   "choose from postgres",
	} {
		shell.Match(t, shell.Harmless(t, dir, args, 2), want)
	}
	shell.Write(t, dir, "broken.go", "package main\n\nvar _ = missing\n")
	shell.Match(t, shell.Harmless(t, dir, "add admin", 1), `does not build as it is(?s:.*)undefined: missing`)

	// A wrapper that it cannot see through gets the lines to paste, and those work.
	shell.Write(t, dir, "broken.go", "package main\n\nimport \"go.uber.org/fx\"\n\nvar build = fx.New\n")
	shell.ReplaceIn(t, dir, "main.go", "fx.New(", "build(")
	paste := regexp.MustCompile(`(?s)fx.Module:\n(.*)with these imports:\n(.*)Then`).FindStringSubmatch(shell.Harmless(t, dir, "add admin", 1))
	shell.ReplaceIn(t, dir, "main.go", "build(", "build("+paste[1])
	shell.ReplaceIn(t, dir, "main.go", "import (", "import ("+paste[2])
	shell.Run(t, dir, "upgrade", 0)
	shell.Match(t, shell.Run(t, dir, "graph", 0), `(?m)^\* admin `)
}

func TestAddFindsANestedModuleInAWorkspace(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := t.TempDir()
	dir := writeShop(t, filepath.Join(root, "services/shop"))
	shell.Write(t, root, "go.work", "go 1.24\n\nuse (\n\t./common\n\t./services/shop\n)\n")
	shell.Write(t, root, "common/go.mod", "module example.com/common\n\ngo 1.24\n")
	shell.Write(t, root, "common/common.go", "package common\n")
	shell.ReplaceIn(t, dir, "main.go", "\t\"go.uber.org/fx\"", "\t_ \"example.com/common\"\n\t\"go.uber.org/fx\"")
	shell.Match(t, shell.Run(t, root, "add admin", 0), `Added lifecycle, admin to the app at services/shop/main.go:\d+`)
	shell.Succeed(t, shell.Command(root, "go", "vet", "./services/shop"))

	shell.Must(t, os.CopyFS(filepath.Join(root, "tools/report"), os.DirFS(writeShop(t, t.TempDir())))) // the workspace does not list it
	shell.Match(t, shell.Harmless(t, root, "add pool", 1), `found 2 fx apps(?s:.*)--at tools/report/main.go:\d+`)
	shell.Run(t, root, "add pool --at tools/report/main.go", 0)
}
