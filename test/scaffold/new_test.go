//go:build unix

package scaffold_test

import (
	"flag"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

var update = flag.Bool("update", false, "rewrite generated-example")

func TestTheExampleIsWhatNewWrites(t *testing.T) {
	t.Parallel()
	// The example takes the library from "..", so it is written into a likeness of the checkout.
	parent := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum", "config", "internal", "lifecycle", "modules", "test"} {
		shell.Must(t, os.Symlink(filepath.Join(shell.Checkout, name), filepath.Join(parent, name)))
	}
	shell.Succeed(t, shell.Command(parent, shell.Scaffold, "new", "generated-example", "--module", "example.com/orders", "--runtime", ".."))
	fresh, committed := filepath.Join(parent, "generated-example"), filepath.Join(shell.Checkout, "generated-example")
	want := shell.Tree(t, fresh)
	if *update {
		shell.Must(t, os.RemoveAll(committed))
		shell.Must(t, os.CopyFS(committed, os.DirFS(fresh)))
	}

	got := shell.Tree(t, committed)
	delete(got, "orders") // what "go build" leaves there, and git ignores
	// go.sum and the indirect requirements also cover what the library's own tests
	// import, which is nothing to the example. If they fall short of what it
	// needs, or of the library's versions, the go command refuses to test it.
	indirect := regexp.MustCompile(`(?m)^.* // indirect\n`)
	for _, files := range []map[string]string{got, want} {
		files["go.mod"], files["go.sum"] = indirect.ReplaceAllString(files["go.mod"], ""), ""
	}
	names := maps.Clone(got)
	maps.Copy(names, want)
	for name := range names {
		g, inGot := got[name]
		if w, inWant := want[name]; g != w || inGot != inWant {
			t.Errorf("generated-example/%s is stale; run: go test ./test/scaffold -run TheExample -update", name)
		}
	}
	shell.Succeed(t, shell.WithEnv(shell.Command(committed, "go", "test", "-count=1", "./..."), "GOWORK=off"))
}

func TestARefusalLeavesTheTreeAsItWas(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell.Write(t, dir, "full/.env", "mine")
	shell.Write(t, dir, "file", "mine")
	before := shell.Tree(t, dir)
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"new full", 1, `full is not empty \(it holds .env\)`},
		{"new file", 1, "cannot be used as a directory"},
		{"new file/orders", 1, "not a directory"},
		{"new a/b/1st", 2, "cannot name a service"},
		{"new orders --with thrift", 2, `unknown value "thrift"`},
		{"new orders --with=", 2, "--with is empty"},
		{"new orders --runtime full", 2, "neither a version"},
		{"new orders --with http sql", 2, "takes one directory"},
		{"new orders --whit http", 2, "unknown flag"},
		{"new", 2, `scaffold new --help`},
		{"nwe", 2, `Did you mean this\?\s+new`},
		{"dev missing", 1, "missing is not a directory"},
		{"dev full", 1, "not in a Go module"},
	} {
		shell.Match(t, shell.Start(t, shell.Command(dir, shell.Scaffold, strings.Fields(c.args)...)).Exit(c.status), c.want)
		if after := shell.Tree(t, dir); !maps.Equal(after, before) {
			t.Fatalf("scaffold %s left %v", c.args, slices.Sorted(maps.Keys(after)))
		}
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, env := range map[string][]string{
		"go mod tidy(?s:.*)GOPROXY=off": {"GOPROXY=off", "GOMODCACHE=" + t.TempDir()},
		"go command is not on the PATH": {"PATH="},
	} {
		for _, target := range []string{"a/b/orders", "."} {
			dir := t.TempDir()
			cmd := shell.WithEnv(shell.Command(dir, shell.Scaffold, "new", target, "--module", "orders"), env...)
			shell.Match(t, shell.Start(t, cmd).Exit(1), want)
			if left := shell.Tree(t, dir); len(left) > 0 {
				t.Errorf("new %s left %v", target, slices.Sorted(maps.Keys(left)))
			}
		}
	}
}

func TestAnInterruptionLeavesNothing(t *testing.T) {
	t.Parallel()
	// A module proxy that never answers holds "go mod tidy" in mid-step.
	asked, hungUp := make(chan struct{}, 100), make(chan struct{}, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
		hungUp <- struct{}{}
	}))
	t.Cleanup(proxy.Close)

	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir, before := t.TempDir(), len(asked)
		s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "new", "a/orders"), "GOPROXY="+proxy.URL, "GOMODCACHE="+t.TempDir()))
		s.Until("a download", func() bool { return len(asked) > before })
		s.Signal(sig)
		shell.Match(t, s.Exit(1), "interrupted")
		if left := shell.Tree(t, dir); len(left) > 0 {
			t.Errorf("%v left %v", sig, slices.Sorted(maps.Keys(left)))
		}
		shell.Eventually(t, "the go command to end", func() bool { return len(hungUp) == len(asked) })
	}
}

func TestNewFillsARepositoryInPlaceWithOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "billing")
	shell.Must(t, os.Mkdir(dir, 0o750))
	shell.Write(t, dir, ".git/HEAD", "ref: refs/heads/main\n")
	before, err := os.Stat(dir)
	shell.Must(t, err)
	// Neither a setting nor a cross-compiler in the shell gets into the plan.
	out := shell.Succeed(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "new", ".", "--with", "nacos", "--callers", "ribbon"), "LASTCALL_SHUTDOWN_TIMEOUT=1h", "GOOS=windows"))
	shell.Match(t, out, "Added http", "Wrote the service billing")

	if after, err := os.Stat(dir); err != nil || !os.SameFile(before, after) || after.Mode() != before.Mode() {
		t.Errorf("the directory was replaced or changed: %v", err)
	}
	files := shell.Tree(t, dir)
	shell.Match(t, files["scaffold.json"], `"version": 1`, `"with": \[\s+"http",\s+"nacos"\s+\]`, `"callers": "ribbon"`)
	shell.Match(t, files["lastcall.yaml"], "timeout: 60s", "min: 33s", "max: 33s")
	shell.Match(t, files["third_party/lastcall/LICENSE"], "Apache License")
	shell.Match(t, files["third_party/lastcall/.gitattributes"], "linguist-vendored")
	shell.Match(t, shell.Run(t, dir, "--version", 0), " "+regexp.QuoteMeta(files["third_party/lastcall/VERSION"])+"$", ` (v|devel-)\w`)
	shell.Match(t, files["stop-plan.json"], `"timeout_ns": 60000000000`)
	shell.Match(t, files[".git/HEAD"], "main")
	if mod := files["third_party/lastcall/go.mod"]; strings.Contains(mod, "sarama") || strings.Contains(mod, "cobra") || !strings.Contains(mod, "nacos-sdk-go") {
		t.Errorf("the copy's go.mod asks for more or less than it needs:\n%s", mod)
	}
	for name, text := range files {
		if strings.Contains(name, "modules/kafka") || strings.Contains(text, dir) ||
			strings.HasPrefix(name, "third_party/") && (strings.HasSuffix(name, "_test.go") || strings.Contains(name, "apptest/") || strings.Contains(name, "testdata/")) {
			t.Errorf("%s should not be there, or holds the directory's path", name)
		}
	}
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy", "-diff"))

	pinned := requirements(t, shell.Read(t, shell.Checkout, "go.mod"))
	for path, got := range requirements(t, files["go.mod"]) {
		if want, ok := pinned[path]; ok && got != want {
			t.Errorf("%s is at %s, and at %s in the library", path, got, want)
		}
	}
}

func TestNewServicesPassTheCheck(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	for args, want := range map[string]string{
		"--blank":                            "70s",
		"--with grpc,sql --db sqlite":        "30s",
		"--with redis,jobs --callers ribbon": "65s",
		"--with " + strings.Join(catalog.Optional().Names(), ",") + " --db mysql --callers spring-cloud": "75s",
	} {
		dir := shell.NewService(t, strings.Fields(args)...)
		shell.Match(t, shell.Run(t, dir, "graph stop-plan.json --check", 0), "^No findings")
		shell.Match(t, shell.Run(t, dir, "graph stop-plan.json", 0), "Grace period "+want+": 5s to spare")
	}
}

func requirements(t *testing.T, goMod string) map[string]string {
	t.Helper()
	mod, err := modfile.Parse("go.mod", []byte(goMod), nil)
	shell.Must(t, err)
	versions := map[string]string{}
	for _, r := range mod.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--help":                         `Examples:\s+scaffold new`,
		"new --help":                     `Examples:\s+scaffold new`,
		"dev --help":                     `Examples:\s+scaffold dev`,
		"--version":                      `^scaffold version \S+\n$`,
		"completion bash":                "__start_scaffold",
		"__complete new x --with sql,k":  `^sql,kafka\n:`,
		"__complete new x --with http,h": `^:`,
		"__complete new x --db m":        "mysql",
		"__complete new x --callers s":   "spring-cloud",
	} {
		shell.Match(t, shell.Succeed(t, shell.Command(t.TempDir(), shell.Scaffold, strings.Fields(args)...)), want)
	}
}

func TestEveryReleasedFlagIsStillThere(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{
		"new":     "module with db callers runtime run",
		"add":     "dir at db runtime dry-run",
		"graph":   "format report check diff update callers timeout",
		"drill":   "replicas restarts signal caller-lag request-rate message-rate file command steady timeout logs json dry-run quick faults fault-time seed from beside client long-lived callers html junit",
		"upgrade": "dry-run",
		"dev":     "no-watch keep servers-only",
	} {
		help := shell.Run(t, shell.Checkout, name+" --help", 0)
		for flag := range strings.FieldsSeq(flags) {
			shell.Match(t, help, `(?m)^ +--`+flag+" ")
		}
	}
}
