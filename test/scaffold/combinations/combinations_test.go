//go:build unix

package combinations_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// combinations returns services by a name such as http-pool: each module alone, all of
// them with and without examples, and the sample, with each database where that matters.
// The examples do not depend on each other, so other sets would show nothing more.
func combinations(t *testing.T) map[string]generate.Record {
	all := map[string]generate.Record{}
	add := func(options generate.Options) {
		options.Dir, options.Callers = "x", callerkind.Names()[len(all)%len(callerkind.Names())]
		record, _, err := options.Resolve()
		shell.Must(t, err)
		name := strings.Trim(strings.Join(slices.Concat(record.With, []string{string(record.Sample), record.DB}), "-"), "-")
		record.Module += "/" + name
		all[name] = record
	}
	for _, module := range catalog.Optional().Names() {
		add(generate.Options{With: []string{module}})
	}
	add(generate.Options{With: catalog.Optional().Names(), DB: "sqlite"})
	add(generate.Options{With: catalog.Optional().Names(), DB: "mysql", Blank: true})
	for _, db := range catalog.Databases {
		add(generate.Options{With: catalog.Defaults().Names(), DB: db})
	}
	return all
}

// All the services are packages of one module, so that the go command compiles
// what they share once. They have no committed plan, which takes a build of each.
func TestEveryCombination(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "x")
	shell.Succeed(t, shell.Command(shell.Checkout, shell.Scaffold, "new", dir, "--runtime", shell.Checkout))
	for _, name := range []string{"main.go", "main_test.go", "plan_test.go", "servers_test.go", "dev.go", "internal"} {
		shell.Must(t, os.RemoveAll(filepath.Join(dir, name)))
	}
	all := combinations(t)
	for name, record := range all {
		files, err := generate.Render(record)
		shell.Must(t, err)
		delete(files, "plan_test.go")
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
				"google.golang.org/grpc":               r.Has("nacos") || r.Has("grpc") || r.Has("client") || r.Has("telemetry"),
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

	names := slices.Sorted(maps.Keys(all))

	t.Run("passes its own tests", func(t *testing.T) {
		out := shell.Succeed(t, shell.Command(dir, "go", "test", "-vet=off", "-ldflags=-s -w", "./..."))
		for _, name := range names {
			shell.Match(t, out, `(?m)^ok\s+`+regexp.QuoteMeta(all[name].Module)+`\s`)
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
