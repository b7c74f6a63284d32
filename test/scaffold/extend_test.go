//go:build unix

package scaffold_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

func TestEveryCommandKnowsAnInventedModule(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	source, home := shell.CopyCheckout(t), t.TempDir()
	shell.Must(t, os.CopyFS(filepath.Join(source, "modules/beacon"), os.DirFS("testdata/beacon/code")))
	shell.Must(t, os.CopyFS(filepath.Join(source, "templates/modules/beacon"), os.DirFS("testdata/beacon/templates")))
	shell.ReplaceIn(t, source, "internal/catalog/all.go", "var All = Modules{\n", "var All = Modules{\n"+
		`{Name: "beacon", Package: "modules/beacon", Section: "beacon", Stage: lifecycle.Server, Port: Port{7070, 7070, "nc %s"}, Backend: "beacon", Example: "Beacon"},`+"\n")
	shell.Succeed(t, shell.Command(source, "go", "build", "-o", home, "./cmd/scaffold"))
	scaffold := func(args string, env ...string) *shell.Session {
		return shell.Start(t, shell.WithEnv(shell.Command(home, "./scaffold", strings.Fields(args)...), env...))
	}

	scaffold("new written --with http,beacon").Exit(0)
	scaffold("new added --with http").Exit(0)
	scaffold("add beacon --dir added").Exit(0)
	for _, dir := range []string{"written", "added"} {
		files := shell.Tree(t, filepath.Join(home, dir))
		for name, want := range map[string]string{
			"main.go":                `(?s)beacon.Module\(\),.*example.Beacon,`,
			"lastcall.yaml":          `beacon:\n  addr: "127.0.0.1:7070"`,
			"compose.yaml":           `(?s)7070:7070.*LASTCALL_BEACON_ADDRS: "beacon:7000".*image: beacon:1`,
			"deploy/kubernetes.yaml": `name: beacon, port: 7070`,
			"servers_test.go":        `"beacon.addr", "127.0.0.1:0"`,
			"stop-plan.json":         `"beacon"`,
			library.Dir + "/modules/beacon/beacon.go": "package beacon",
		} {
			shell.Match(t, files[name], want)
		}
	}
	shell.Match(t, scaffold("graph added").Exit(0), `(?m)^[ *] beacon +server `)

	const backend = "DEVSTACK_BEACON=127.0.0.1:2" // nothing dials it
	shell.Match(t, scaffold("dev added").Exit(1), "no embedded beacon.*DEVSTACK_BEACON")
	dev := scaffold("dev added", append([]string{backend, "LASTCALL_BEACON_ADDR=:0"}, shell.Quick...)...)
	dev.Expect(`the example of beacon(?s:.*)backend=127.0.0.1:2\b(?s:.*)nc 127.0.0.1:[1-9]`)
	dev.CtrlC()
	dev.Exit(0)
	// Two replicas start only if each gets a port of its own.
	shell.Match(t, scaffold(shell.QuickDrill+" --caller-lag 0s added", backend, "LASTCALL_SHUTDOWN_WAIT_MIN=1s", "LASTCALL_SHUTDOWN_WAIT_MAX=1s").Exit(0), "Passed")
}

func TestTheClientFollowsARegistryFromAnotherModule(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := t.TempDir()
	dir := filepath.Join(root, "orders")
	shell.Run(t, root, "new orders --blank --with http", 0)
	shell.Write(t, root, "roster/go.mod", "module example.com/roster\n\ngo 1.26\n")
	shell.Write(t, root, "roster/roster.go", shell.Read(t, "testdata/roster.go"))
	shell.Succeed(t, shell.Command(dir, "go", "mod", "edit", "-require=example.com/roster@v0.0.0", "-replace=example.com/roster=../roster"))

	// The copy gets what only the other module imports, too.
	shell.Write(t, dir, "roster.go", "package main\n\nimport _ \"example.com/roster\"\n")
	shell.Match(t, shell.Run(t, dir, "upgrade", 0), "modules/registry/registry.go: added")
	shell.Write(t, dir, "roster_test.go", shell.Read(t, "testdata/roster_test.go"))
	shell.Run(t, dir, "upgrade", 0)
	shell.Match(t, shell.Succeed(t, shell.Command(dir, "go", "test", "-v", "-run", "Roster")), "PASS: TestTheClientFollows")
}
