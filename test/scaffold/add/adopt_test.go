//go:build unix

package add_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// writeApp writes one of the archive's apps. One that imports the library has it from the checkout.
func writeApp(t *testing.T, name string) string {
	tier.Long(t)
	t.Parallel()
	dir := t.TempDir()
	shell.Write(t, dir, "go.mod", "module example.com/app\n\ngo 1.24\n\nrequire go.uber.org/fx v1.24.0\n")
	shell.Write(t, dir, "go.sum", shell.Read(t, shell.Checkout, "go.sum"))
	for _, f := range txtar.Parse([]byte(shell.Read(t, "testdata/apps.txtar"))).Files {
		if file, ok := strings.CutPrefix(f.Name, name+"/"); ok {
			shell.Write(t, dir, file, string(f.Data))
		}
	}
	if strings.Contains(shell.Read(t, dir, "main.go"), library.Module) {
		shell.Succeed(t, shell.Command(dir, "go", "mod", "edit", "-replace", library.Module+"="+shell.Checkout))
	}
	shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy"))
	return dir
}

func TestTheServerAloneGetsItsStageAndTheDeploymentStillFits(t *testing.T) {
	dir := writeApp(t, "advice")
	shell.Match(t, shell.Run(t, dir, "add lifecycle", 0), `main.NewWeb gets Server`, `shutdown.timeout is 15s, to fit the 16s that k8s/app.yaml:7`, `Go 1.24 -> 1.26`)
	shell.Match(t, shell.Run(t, dir, "graph", 0), `main.NewWeb +server`, `main.NewDatabase +plain .* main.NewWeb`, "lasts its maximum of 6s, because no callers are reported by main.NewWeb")
	shell.Match(t, shell.Run(t, dir, "graph --check", 0), "No findings")
	shell.Match(t, shell.Read(t, dir, "compose.yaml"), "stop_grace_period: 20s")
	shell.Match(t, shell.Read(t, dir, "go.mod"), "godebug default=go1.24")
	shell.Match(t, shell.Read(t, dir, "Dockerfile"), "golang:1.26-alpine", "COPY go.mod go.sum ./\nCOPY third_party/lastcall third_party/lastcall\nRUN go mod download", "/app\nCOPY lastcall.yaml ./\n")
}

func TestNoVersionMovesThatTheAddedPackagesDoNotNeed(t *testing.T) {
	dir := writeApp(t, "otel")
	shell.Succeed(t, shell.Command(dir, "go", "get", "go.uber.org/fx@v1.22.2"))
	before := shell.Read(t, dir, "go.mod")
	out := shell.Run(t, dir, "add lifecycle", 0)
	shell.Match(t, out, "to no effect yet", `These versions have moved:\n  Go 1.22 -> 1.26.0.*\n  go.uber.org/fx v1.22.2 -> v1.24.0\n\n`)
	after := shell.Read(t, dir, "go.mod")
	for line := range strings.Lines(before) {
		if f := strings.Fields(line); strings.HasPrefix(line, "\t") && !strings.Contains(after, f[0]+" "+f[1]) && !strings.Contains(out, f[0]+" "+f[1]+" -> ") {
			t.Errorf("%s has moved unnamed", f[0])
		}
	}
	shell.Match(t, shell.Succeed(t, shell.Command(dir, "go", "run", ".")), "error: <nil>")
}

func TestAnAppThatALibraryBuildsIsListedAndKeepsItsLimit(t *testing.T) {
	dir := writeApp(t, "hidden")
	shell.Match(t, shell.Harmless(t, dir, "add lifecycle", 1), `found 2 fx apps`, `--at main.go:19  \(main.serve\), whose fx.New is in example.com/kit`, `--at main.go:23  \(main.migrate\)`)
	shell.Run(t, dir, "add lifecycle --at main.go:19", 0)
	shell.Match(t, shell.Run(t, dir, "graph", 0), "Deadline 15s, from fx.StopTimeout", `main.serve.func1 +server +\S+ +\S+ +main.go:18`)
}

func TestAnAppThatIsNeverStartedIsNeitherEditedNorRun(t *testing.T) {
	dir := writeApp(t, "never-started")
	for _, args := range []string{"add lifecycle", "add admin", "graph"} {
		out := shell.Harmless(t, dir, args, 1)
		if shell.Match(t, out, `main.go:13 is never started`); strings.Contains(out, "serving for real") {
			t.Errorf("%s ran it:\n%s", args, out)
		}
	}
}

func TestGraphLetsNoAppServeOrConnect(t *testing.T) {
	dir := writeApp(t, "unruly")
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	shell.Must(t, err)
	defer l.Close()
	reached := func() bool {
		shell.Must(t, l.SetDeadline(time.Now().Add(100*time.Millisecond))) // a connection would be in the backlog by now
		conn, err := l.Accept()
		return err == nil && conn.Close() == nil
	}
	shell.Match(t, shell.Run(t, dir, "graph -- connects "+l.Addr().String(), 1), `main.newDB connects to `+l.Addr().String()+` \(main.go:14\).*--connect`)
	if reached() {
		t.Error("it connected")
	}
	shell.Match(t, shell.Run(t, dir, "graph --check --connect -- connects "+l.Addr().String(), 1), `main.go:14: note: Before the start, main.newDB connects`, "finding: The app has no hooks")
	if !reached() {
		t.Error("with --connect, it did not connect")
	}
	shell.Match(t, shell.Run(t, dir, "graph -- serves 127.0.0.1:0", 1), `main.serve serves at 127.0.0.1:\d+ \(main.go:16\) outside any hook`)
	shell.Match(t, shell.Run(t, dir, "graph --check -- listens 127.0.0.1:0", 1), `main.go:16: note: Before the start, main.serve serves`)
	withShell := shell.WithEnv(shell.Command(dir, shell.Scaffold, "graph", "--check", "--", "variable"), "SHOP_KEY=1")
	shell.Match(t, shell.Start(t, withShell).Exit(1), "no plan without this shell's variables")
}
