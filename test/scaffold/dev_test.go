//go:build unix

package scaffold_test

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
)

// quick gives a service free ports and no wait for callers.
var quick = []string{
	"LASTCALL_HTTP_ADDR=:0", "LASTCALL_ADMIN_ADDR=:0",
	"LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s",
}

// curlLine waits for the suggested request, and returns its URL and body.
func (s *session) curlLine() (url, body string) {
	s.t.Helper()
	return s.expect(`curl (http://127\.0\.0\.1:\d+/orders) -d`), s.expect(`curl .* -d '(.*)'`)
}

// A gatedRun is "scaffold dev" on a service with testdata/gate.go, whose work
// on one order is in flight.
type gatedRun struct {
	*session
	url   string
	pid   int         // the service's
	reply chan string // to the order
	tmp   string      // its TMPDIR
	gate  string
}

func startGated(t *testing.T, dir string, env ...string) *gatedRun {
	t.Helper()
	r := &gatedRun{reply: make(chan string, 1), tmp: t.TempDir(), gate: filepath.Join(t.TempDir(), "gate")}
	cmd := withEnv(command(filepath.Dir(dir), scaffold, "dev", filepath.Base(dir)), quick...)
	r.session = start(t, withEnv(cmd, append(env, "TMPDIR="+r.tmp, "GATE="+r.gate)...))
	url, body := r.curlLine()
	go func() { r.reply <- call(http.MethodPost, url, body) }()
	r.url = url
	r.pid, _ = strconv.Atoi(r.expect(`working in process (\d+)\.`))
	return r
}

// finish lets the work go on once the stop has begun, and expects a clean end.
func (r *gatedRun) finish() string {
	r.t.Helper()
	r.expect("the stop has begun")
	must(r.t, os.WriteFile(r.gate, nil, 0o600))
	out := r.exit(0)
	match(r.t, out, "Nothing was forced")
	if left, _ := os.ReadDir(r.tmp); len(left) > 0 {
		r.t.Errorf("left %v in the temporary directory", left)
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
	write(t, workspace, "go.work", "go 1.26.8\n")
	out := succeed(t, command(workspace, scaffold, "new", "my shop", "--module", "shop", "--with", "http", "--runtime", checkout))
	match(t, out, "go.work does not list it", "dev 'my shop'")
	dir := filepath.Join(workspace, "my shop")
	write(t, dir, "internal/orders/gate.go", read(t, "testdata/gate.go"))

	t.Run("Ctrl-C reaches the service once and the work finishes", func(t *testing.T) {
		r := startGated(t, dir, "STRAY=1")
		if group, err := syscall.Getpgid(r.pid); err != nil || group != r.pid {
			t.Errorf("the service %d is in group %d, %v; want its own", r.pid, group, err)
		}
		stray := r.expect(`stray process (\d+)\.`)
		if gone(stray) {
			t.Fatal("ps does not find the stray process")
		}
		r.ctrlC()
		out := r.finish()
		match(t, <-r.reply, `^201 .*"completed"`)
		match(t, out, `(?m)^  http .*█.* ok, 1 finished`)
		if strings.Contains(out, "Embedded servers") {
			t.Errorf("it started servers that the service does not use:\n%s", out)
		}
		eventually(t, "the service's own child to end", func() bool { return gone(stray) })
	})

	t.Run("a second Ctrl-C forces the work", func(t *testing.T) {
		r := startGated(t, dir, "LASTCALL_SHUTDOWN_TIMEOUT=1h")
		r.ctrlC()
		r.expect("the stop has begun")
		r.ctrlC()
		match(t, r.exit(1), `(?m)^  http .* forced`, "the service ended with exit status 1")
	})

	t.Run("a third Ctrl-C kills a frozen service", func(t *testing.T) {
		r := startGated(t, dir)
		must(t, syscall.Kill(r.pid, syscall.SIGSTOP))
		for _, answer := range []string{"again to hurry", "again to kill", "signal: killed"} {
			r.ctrlC()
			r.expect(answer)
		}
		r.exit(1)
	})

	t.Run("a closed terminal stops it gracefully, with the report where the settings say", func(t *testing.T) {
		report := filepath.Join(t.TempDir(), "stop.json")
		r := startGated(t, dir, "LASTCALL_SHUTDOWN_REPORT="+report)
		r.Signal(syscall.SIGHUP)
		r.finish()
		match(t, read(t, report), `"version": ?1`)
	})

	t.Run("it finds a free port if the configured one is taken", func(t *testing.T) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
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
		eventually(t, "the service to end", func() bool { return gone(strconv.Itoa(r.pid)) })
	})

	t.Run("a failed start shows the cause", func(t *testing.T) {
		cmd := withEnv(command(dir, scaffold, "dev"), append(quick, "LASTCALL_APP_WORK_TIME=500")...)
		match(t, start(t, cmd).exit(1), "LASTCALL_APP_WORK_TIME.*has no unit")
	})

	t.Run("a failed build shows the compiler's message", func(t *testing.T) {
		write(t, dir, "broken.go", "package main\n\nvar _ = missing\n")
		match(t, start(t, command(dir, scaffold, "dev")).exit(1), `broken.go:3:9: undefined: missing`)
	})

	t.Run("a directory without the service is refused", func(t *testing.T) {
		match(t, start(t, command(dir, scaffold, "dev", "internal/orders")).exit(1), "holds no main package")
		write(t, dir, "tool/main.go", "package main\n\nfunc main() {}\n")
		match(t, start(t, command(dir, scaffold, "dev", "tool")).exit(1), "does not use Lastcall")
	})
}

func TestTheEmbeddedServersOutliveTheService(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	succeed(t, command(checkout, scaffold, "new", dir, "--runtime", checkout))
	write(t, dir, "internal/orders/gate.go", read(t, "testdata/gate.go"))
	r := startGated(t, dir)
	match(t, <-r.reply, `^202 .*"pending"`)
	r.ctrlC()
	// The order is stored, and its offset committed, after the Ctrl-C.
	match(t, r.finish(), "for development only", `(?m)^  kafka.consumer.orders .* ok, 1 finished`, `(?m)^  nacos .* ok`, `(?m)^  sql .* ok`)
}
