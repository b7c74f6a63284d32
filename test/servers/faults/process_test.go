//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

const (
	// patience is when a test gives up waiting, and the limit for what should not time out.
	patience = 2 * time.Minute
	// lateness is what a busy machine may add to a deadline.
	lateness = 3 * time.Second
	// password is demanded by the servers, and may appear in no output.
	password = "hunter2"
)

var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for limit := time.Now().Add(patience); !cond(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for: %s", what)
		}
	}
}

// A backend is the servers behind one step of the service. A fault strikes them all.
type backend struct {
	step     string
	servers  []*realserver.Server // in the order to start them; the service dials the last
	settings []string             // as KEY=value, without LASTCALL_
}

func (b backend) addr() string { return b.servers[len(b.servers)-1].Addr() }

// The last goes first and returns last, so that a sentinel sees no failure of its master.
func (b backend) strike(t *testing.T, fault func(*realserver.Server) error) {
	t.Helper()
	for _, server := range slices.Backward(b.servers) {
		must(t, fault(server))
	}
}

// down kills the servers. They are back once up has been called, or the test has ended.
func (b backend) down(t *testing.T) (up func()) {
	b.strike(t, (*realserver.Server).Kill)
	return b.mend(t, func(s *realserver.Server) error { return s.Restart(context.Background()) })
}

// freeze is down for SIGSTOP.
func (b backend) freeze(t *testing.T) (thaw func()) {
	b.strike(t, (*realserver.Server).Freeze)
	return b.mend(t, (*realserver.Server).Thaw)
}

func (b backend) mend(t *testing.T, cure func(*realserver.Server) error) func() {
	mend := sync.OnceFunc(func() {
		for _, server := range b.servers {
			if err := cure(server); err != nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(mend)
	return mend
}

// A service is one process of the service in TestMain.
type service struct {
	t         *testing.T
	cmd       *exec.Cmd
	dir       string
	release   io.Closer // lets a held request go on
	exited    chan struct{}
	addr      string
	signalled time.Time
	ended     time.Time // set before exited is closed
}

// launch starts a process. Its limits are generous, unless settings shortens them.
func (b backend) launch(t *testing.T, settings ...string) *service {
	t.Helper()
	s := &service{t: t, cmd: exec.Command(os.Args[0]), dir: t.TempDir(), exited: make(chan struct{})}
	s.cmd.Env = []string{asService + "=" + b.step, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + s.dir}
	for _, setting := range slices.Concat([]string{
		"HTTP_ADDR=127.0.0.1:0", "SHUTDOWN_REPORT=" + filepath.Join(s.dir, "report.json"),
		"SHUTDOWN_WAIT_MIN=0s", "SHUTDOWN_WAIT_MAX=0s", "SHUTDOWN_TIMEOUT=10m", "STARTUP_TIMEOUT=10m",
	}, b.settings, settings) {
		s.cmd.Env = append(s.cmd.Env, "LASTCALL_"+setting)
	}
	out, err := os.Create(filepath.Join(s.dir, "output"))
	must(t, err)
	defer out.Close()
	s.cmd.Stdout, s.cmd.Stderr = out, out
	s.release, err = s.cmd.StdinPipe()
	must(t, err)
	must(t, s.cmd.Start())
	go func() {
		_ = s.cmd.Wait() // The outcome is in ProcessState.
		s.ended = time.Now()
		close(s.exited)
	}()
	t.Cleanup(func() {
		_ = s.cmd.Process.Kill() // It has usually exited.
		<-s.exited
		if output := s.output(); t.Failed() || strings.Contains(output, password) || strings.Contains(output, "DATA RACE") {
			t.Errorf("the service printed:\n%s", output)
		}
	})
	return s
}

// start launches a process, and returns once it has started.
func (b backend) start(t *testing.T, settings ...string) *service {
	t.Helper()
	s := b.launch(t, settings...)
	s.awaitStarted()
	return s
}

func (s *service) output() string {
	text, err := os.ReadFile(filepath.Join(s.dir, "output"))
	must(s.t, err)
	return string(text)
}

func (s *service) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// says waits for text in the output, and returns the rest of its line.
func (s *service) says(text string) (rest string) {
	s.t.Helper()
	await(s.t, "the service says "+text, func() (found bool) {
		exited := s.hasExited()
		if _, rest, found = strings.Cut(s.output(), text); exited && !found {
			s.t.Fatalf("the service exited before it said %q", text)
		}
		return found
	})
	rest, _, _ = strings.Cut(rest, "\n")
	return rest
}

func (s *service) awaitStarted() {
	s.t.Helper()
	s.says("INFO started")
	s.addr = s.says(saysAddr)
}

// call returns the status of the answer, or 0 if there was none.
func (s *service) call(route string, key int, query ...string) int {
	res, err := client.Post(fmt.Sprintf("http://%s/%s/%d?%s", s.addr, route, key, strings.Join(query, "&")), "", nil)
	if err != nil {
		return 0
	}
	defer res.Body.Close()
	return res.StatusCode
}

// hold returns once a request is in its handler. finish lets it go on, and checks its status.
func (s *service) hold(route string, key int) (finish func(want int)) {
	s.t.Helper()
	status := make(chan int, 1)
	go func() { status <- s.call(route, key, "held") }()
	s.says(saysHeld)
	return func(want int) {
		s.t.Helper()
		must(s.t, s.release.Close())
		if got := <-status; got != want {
			s.t.Errorf("the request in flight got %d, want %d", got, want)
		}
	}
}

// terminate returns once the stop has begun.
func (s *service) terminate() {
	s.t.Helper()
	s.signalled = time.Now()
	must(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.says("INFO stopping")
}

// exits checks the exit status, that the report agrees with it, and the deadline.
func (s *service) exits(status int) (report lifecycle.Report) {
	s.t.Helper()
	await(s.t, "the service exits", s.hasExited)
	data, err := os.ReadFile(filepath.Join(s.dir, "report.json"))
	must(s.t, err)
	must(s.t, json.Unmarshal(data, &report))
	if got := s.cmd.ProcessState.ExitCode(); got != status || report.Clean() != (status == 0) || strings.Contains(string(data), password) {
		s.t.Errorf("exit status %d, want %d, with the report: %s", got, status, data)
	}
	if took := s.ended.Sub(s.signalled); !s.signalled.IsZero() && took > report.Timeout+lateness {
		s.t.Errorf("it exited %s after SIGTERM, with a timeout of %s", took, report.Timeout)
	}
	return report
}

func (s *service) stopsCleanly() {
	s.t.Helper()
	s.terminate()
	s.exits(0)
}

// failsToStart checks that the report's error holds each of wants.
func (s *service) failsToStart(wants ...string) {
	s.t.Helper()
	report := s.exits(1)
	for _, want := range wants {
		if report.Cause != "failure" || !strings.Contains(report.Error, want) {
			s.t.Errorf("the cause is %s, and the error should hold %q: %s", report.Cause, want, report.Error)
		}
	}
}

// stopsWhileStarting checks that SIGTERM ends a start that waits for the backend.
func (s *service) stopsWhileStarting() {
	s.t.Helper()
	s.says(saysStarting)
	s.terminate()
	if report := s.exits(0); report.Cause != "SIGTERM" {
		s.t.Errorf("the cause is %s", report.Cause)
	}
}
