//go:build unix

package combinations_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

// covering, with generated-example, has each template and each of their
// branches in a service whose own tests run by default.
var covering = []string{"http", "pool-redis", "kafka", "http-pool-sql.sqlite", "kafka-sql.mysql", "grpc-jobs", "http-sql-zookeeper-client-jobs"}

// combinations returns services by a name such as http-pool: each set of the
// default modules, each set of the others beside some of those, and the other
// databases where that changes the code.
func combinations(t *testing.T) map[string]generate.Record {
	all := map[string]generate.Record{}
	add := func(db string, with ...string) {
		options := generate.Options{Dir: "x", With: with, DB: db, Callers: callerkind.Names()[len(all)%len(callerkind.Names())]}
		record, _, err := options.Resolve()
		shell.Must(t, err)
		name := strings.TrimSuffix(strings.Join(record.With, "-")+"."+db, ".")
		record.Module += "/" + name
		all[name] = record
	}
	pick := func(set int) (with []string) {
		for i, module := range generate.Modules {
			if set&(1<<i) != 0 {
				with = append(with, module)
			}
		}
		return with
	}
	defaults := 1 << len(generate.Defaults)
	for set := 1; set < defaults; set++ {
		add("", pick(set)...)
	}
	for others := 1; others*defaults < 1<<len(generate.Modules); others++ {
		add("", pick(others*defaults+others*37%defaults)...)
	}
	for _, module := range generate.Modules {
		add("", module)
	}
	add("", generate.Modules...)
	add("", "grpc", "jobs")
	add("", "sql", "zookeeper", "client", "jobs")
	for _, db := range generate.Databases[1:] {
		add(db, "http", "pool", "sql")
		add(db, "kafka", "sql")
	}
	return all
}

// All the services are packages of one module, so that the go command compiles
// what they share once. Linking their tests and linting take time, and are done
// for all of them only if SCAFFOLD_TEST_ALL is set.
func TestEveryCombination(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "x")
	shell.Succeed(t, shell.Command(shell.Checkout, shell.Scaffold, "new", dir, "--runtime", shell.Checkout))
	for _, name := range []string{"main.go", "main_test.go", "plan_test.go", "dev.go", "internal"} {
		shell.Must(t, os.RemoveAll(filepath.Join(dir, name)))
	}
	all := combinations(t)
	for name, record := range all {
		files, err := generate.Render(record)
		shell.Must(t, err)
		shell.Must(t, files.Write(filepath.Join(dir, name)))
	}
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy"))

	t.Run("passes vet", func(t *testing.T) {
		shell.Succeed(t, shell.Command(dir, "go", "vet", "./..."))
	})

	t.Run("links only what it uses", func(t *testing.T) {
		deps := map[string][]string{}
		for line := range strings.Lines(shell.Succeed(t, shell.Command(dir, "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./..."))) {
			paths := strings.Fields(line)
			deps[paths[0]] = paths[1:]
		}
		for name, r := range all {
			for prefix, want := range map[string]bool{
				library.Module + "/modules/httpserver": r.Has("http"),
				library.Module + "/modules/workerpool": r.Has("pool"),
				library.Module + "/modules/sqldb":      r.Has("sql"),
				library.Module + "/modules/devstack":   false,
				"github.com/nacos-group/":              r.Has("nacos"),
				"google.golang.org/grpc":               r.Has("nacos") || r.Has("grpc") || r.Has("client"),
				"github.com/go-zookeeper/":             r.Has("zookeeper"),
				"github.com/netresearch/":              r.Has("jobs"),
				"github.com/IBM/sarama":                r.Has("kafka"),
				"github.com/redis/":                    r.Has("redis"),
				"github.com/jackc/pgx":                 r.DB == "postgres",
				"github.com/go-sql-driver/mysql":       r.DB == "mysql",
				"modernc.org/sqlite":                   r.DB == "sqlite",
				"github.com/twmb/":                     false,
				"github.com/alicebob/":                 false,
			} {
				got := slices.ContainsFunc(deps[r.Module], func(path string) bool { return strings.HasPrefix(path, prefix) })
				if got != want {
					t.Errorf("%s links %s: %t, want %t", name, prefix, got, want)
				}
			}
		}
	})

	names := covering
	if os.Getenv("SCAFFOLD_TEST_ALL") != "" {
		names = slices.Sorted(maps.Keys(all))
	}

	t.Run("passes its own tests", func(t *testing.T) {
		for batch := range slices.Chunk(names, 8) {
			args := []string{"test", "-vet=off", "-ldflags=-s -w"}
			for _, name := range batch {
				args = append(args, "./"+name)
			}
			out := shell.Succeed(t, shell.Command(dir, "go", args...))
			if strings.Contains(out, "no test") {
				t.Errorf("a service has no tests:\n%s", out)
			}
		}
	})

	t.Run("passes the linter", func(t *testing.T) {
		linter := os.Getenv("SCAFFOLD_TEST_LINTER")
		if linter == "" {
			t.Skip("SCAFFOLD_TEST_LINTER does not name a golangci-lint binary")
		}
		args := []string{"run", "--allow-parallel-runners", "--config", filepath.Join(shell.Checkout, ".golangci.yml")}
		for _, name := range names {
			args = append(args, "./"+name+"/...")
		}
		// A shared cache would answer with the paths of an earlier run, whose nolint comments are gone with its files.
		shell.Succeed(t, shell.WithEnv(shell.Command(dir, linter, args...), "GOLANGCI_LINT_CACHE="+t.TempDir()))
	})
}
