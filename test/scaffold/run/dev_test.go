//go:build unix

package run_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// A gatedRun is "scaffold dev" on a service with testdata/gate.go, whose work
// on one request is in flight.
type gatedRun struct {
	*shell.Session
	url   string
	pid   int         // the service's
	reply chan string // to the order
	tmp   string      // its TMPDIR
	gate  string
}

// gate returns testdata/gate.go without its package clause.
func gate(t *testing.T) string {
	return strings.TrimPrefix(shell.Read(t, "testdata/gate.go"), "package main")
}

func startGated(t *testing.T, dir string, env ...string) *gatedRun {
	t.Helper()
	r := &gatedRun{reply: make(chan string, 1), tmp: t.TempDir(), gate: filepath.Join(t.TempDir(), "gate")}
	cmd := shell.WithEnv(shell.Command(filepath.Dir(dir), shell.Scaffold, "dev", filepath.Base(dir)), shell.Quick...)
	r.Session = shell.Start(t, shell.WithEnv(cmd, append(env, "TMPDIR="+r.tmp, "GATE="+r.gate)...))
	url, body := r.CurlLine()
	go func() { r.reply <- shell.Call(http.MethodPost, url, body) }()
	r.url = url
	r.pid, _ = strconv.Atoi(r.Expect(`working in process (\d+)\.`))
	return r
}

// finish lets the work go on once the stop has begun, and expects a clean end.
func (r *gatedRun) finish() string {
	r.T.Helper()
	r.Expect("the stop has begun")
	shell.Must(r.T, os.WriteFile(r.gate, nil, 0o600))
	out := r.Exit(0)
	shell.Match(r.T, out, "Nothing was forced")
	if left, _ := os.ReadDir(r.tmp); len(left) > 0 {
		r.T.Errorf("left %v in the temporary directory", left)
	}
	return out
}

// gone counts a process that nobody has waited for yet as gone.
func gone(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return len(state) == 0 || strings.Contains(string(state), "Z")
}

func TestDevWithHTTPAlone(t *testing.T) {
	t.Parallel()
	// The service is under a workspace that does not list it, in a directory whose name needs quotes.
	workspace := t.TempDir()
	shell.Write(t, workspace, "go.work", "go 1.26.8\n")
	out := shell.Succeed(t, shell.Command(workspace, shell.Scaffold, "new", "my shop", "--module", "shop", "--with", "http", "--runtime", shell.Checkout))
	shell.Match(t, out, "go.work does not list it", "dev 'my shop'")
	dir := filepath.Join(workspace, "my shop")
	shell.Write(t, dir, "internal/example/gate.go", "package example\n"+gate(t))
	shell.ReplaceIn(t, dir, "internal/example/route.go", "	w.Header()", "	gate(r.Context())\n	w.Header()")

	t.Run("Ctrl-C reaches the service once and the work finishes", func(t *testing.T) {
		r := startGated(t, dir, "STRAY=1")
		if group, err := syscall.Getpgid(r.pid); err != nil || group != r.pid {
			t.Errorf("the service %d is in group %d, %v; want its own", r.pid, group, err)
		}
		stray := r.Expect(`stray process (\d+)\.`)
		if gone(stray) {
			t.Fatal("ps does not find the stray process")
		}
		r.CtrlC()
		out := r.finish()
		shell.Match(t, <-r.reply, `^200 .*"hello"`)
		shell.Match(t, out, `(?m)^  http .*█.* ok, 1 finished`)
		if strings.Contains(out, "Embedded servers") {
			t.Errorf("it started servers that the service does not use:\n%s", out)
		}
		shell.Eventually(t, "the service's own child to end", func() bool { return gone(stray) })
	})

	t.Run("a second Ctrl-C forces the work", func(t *testing.T) {
		r := startGated(t, dir, "LASTCALL_SHUTDOWN_TIMEOUT=1h")
		r.CtrlC()
		r.Expect("the stop has begun")
		r.CtrlC()
		shell.Match(t, r.Exit(1), `(?m)^  http .* forced`, "the service ended with exit status 1")
	})

	t.Run("a third Ctrl-C kills a frozen service", func(t *testing.T) {
		r := startGated(t, dir)
		shell.Must(t, syscall.Kill(r.pid, syscall.SIGSTOP))
		for _, answer := range []string{"again to hurry", "again to kill", "signal: killed"} {
			r.CtrlC()
			r.Expect(answer)
		}
		r.Exit(1)
	})

	t.Run("a closed terminal stops it gracefully, with the report where the settings say", func(t *testing.T) {
		report := filepath.Join(t.TempDir(), "stop.json")
		r := startGated(t, dir, "LASTCALL_SHUTDOWN_REPORT="+report)
		r.Signal(syscall.SIGHUP)
		r.finish()
		shell.Match(t, shell.Read(t, report), `"version": ?1`)
	})

	t.Run("it finds a free port if the configured one is taken", func(t *testing.T) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		shell.Must(t, err)
		defer taken.Close()
		_, port, _ := net.SplitHostPort(taken.Addr().String())
		r := startGated(t, dir, "LASTCALL_HTTP_ADDR=:"+port)
		if strings.Contains(r.url, ":"+port+"/") {
			t.Errorf("it suggests %s, on a port that is taken", r.url)
		}
		r.Signal(syscall.SIGTERM)
		r.finish()
	})

	t.Run("the service does not outlive a killed scaffold", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux tells a child of its parent's death")
		}
		r := startGated(t, dir)
		r.Signal(syscall.SIGKILL)
		shell.Eventually(t, "the service to end", func() bool { return gone(strconv.Itoa(r.pid)) })
	})

	t.Run("a failed start shows the cause", func(t *testing.T) {
		cmd := shell.WithEnv(shell.Command(dir, shell.Scaffold, "dev"), append(shell.Quick, "LASTCALL_SHUTDOWN_TIMEOUT=500")...)
		shell.Match(t, shell.Start(t, cmd).Exit(1), "LASTCALL_SHUTDOWN_TIMEOUT.*has no unit")
	})

	t.Run("a failed build shows the compiler's message", func(t *testing.T) {
		shell.Write(t, dir, "broken.go", "package main\n\nvar _ = missing\n")
		shell.Match(t, shell.Start(t, shell.Command(dir, shell.Scaffold, "dev")).Exit(1), `broken.go:3:9: undefined: missing`)
	})

	t.Run("a directory without the service is refused", func(t *testing.T) {
		shell.Match(t, shell.Start(t, shell.Command(dir, shell.Scaffold, "dev", "internal/example")).Exit(1), "no main package")
		shell.Write(t, dir, "tool/main.go", "package main\n\nfunc main() {}\n")
		shell.Match(t, shell.Start(t, shell.Command(dir, shell.Scaffold, "dev", "tool")).Exit(1), "does not use Lastcall")
	})
}

func TestTheEmbeddedServersOutliveTheService(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	shell.Succeed(t, shell.Command(shell.Checkout, shell.Scaffold, "new", dir, "--runtime", shell.Checkout))
	shell.Write(t, dir, "internal/orders/gate.go", "package orders\n"+gate(t))
	shell.ReplaceIn(t, dir, "internal/orders/work.go", "select {", "gate(ctx)\nselect {")
	r := startGated(t, dir)
	shell.Match(t, <-r.reply, `^202 .*"pending"`)
	r.CtrlC()
	// The order is stored, and its offset committed, after the Ctrl-C.
	shell.Match(t, r.finish(), "for development only", `(?m)^  kafka.consumer.orders .* ok, 1 finished`, `(?m)^  nacos .* ok`, `(?m)^  sql .* ok`)
}
