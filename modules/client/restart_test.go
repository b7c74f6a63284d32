//go:build unix

package client_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

const restarts = 20

var methods = []string{http.MethodGet, http.MethodPost, "gRPC"}

// TestMain lets the test binary be a replica. A call's text is its method and a number.
func TestMain(m *testing.M) {
	if os.Getenv("AS_REPLICA") == "" {
		m.Run()
		return
	}
	p, next, journal := place{os.Args[1], os.Args[2], os.Args[3]}, os.Args[4], os.Args[5]
	pid := strconv.Itoa(os.Getpid())
	var b caller
	role := provider(func(ctx context.Context, text string) (string, error) { // service A passes the call on
		method, _, _ := strings.Cut(text, " ")
		answer, err := b.call(ctx, method, text)
		return pid + " " + answer, err
	})
	if next != "" {
		role = fx.Options(role, client.Module("b"), fx.Populate(&b))
	} else { // service B notes it
		file, err := os.OpenFile(journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			panic(err)
		}
		role = provider(func(_ context.Context, text string) (string, error) {
			time.Sleep(5 * time.Millisecond) // so that a stop finds calls in flight
			_, err := file.WriteString(text + "\n")
			return pid, err
		})
	}
	fx.New(lifecycle.Module(), p.register(), role).Run()
}

// A fleet is the replicas of one service, as processes.
type fleet struct {
	t             *testing.T
	place         place
	next, journal string
	wait          string
	load          *load
	running       []*exec.Cmd
}

func (f *fleet) add() *exec.Cmd {
	cmd := exec.Command(os.Args[0], f.place.kind, f.place.addr, f.place.service, f.next, f.journal)
	cmd.Env = append(os.Environ(), "AS_REPLICA=1", "GORACE=atexit_sleep_ms=0", "LASTCALL_HTTP_ADDR=127.0.0.1:0", "LASTCALL_GRPC_ADDR=127.0.0.1:0",
		"LASTCALL_SHUTDOWN_WAIT_MIN="+f.wait, "LASTCALL_SHUTDOWN_WAIT_MAX="+f.wait, "LASTCALL_CLIENT_B_SERVICE="+f.next)
	cmd.Stderr = new(strings.Builder)
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	f.t.Cleanup(func() { _ = cmd.Process.Kill() }) // most have ended by then
	f.running = append(f.running, cmd)
	return cmd
}

// roll replaces the oldest replica again and again, each time once the new one is called.
func (f *fleet) roll() {
	for range restarts {
		if !f.load.reaches(f.add()) {
			f.t.Errorf("a new replica of %s got no call", f.place.service)
			return
		}
		old := f.running[0]
		f.running = f.running[1:]
		_ = old.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		if err := old.Wait(); err != nil {
			f.t.Errorf("a replica ended with %v:\n%s", err, old.Stderr)
		}
	}
}

// A load is calls by each method, 100 a second.
type load struct {
	seen   sync.Map // the processes that have answered
	sent   atomic.Int64
	mu     sync.Mutex
	failed map[string][]error
}

func (l *load) reaches(cmd *exec.Cmd) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, ok := l.seen.Load(strconv.Itoa(cmd.Process.Pid)); ok {
			return true
		}
	}
	return false
}

func (l *load) run(t *testing.T, c caller, during func()) {
	for _, method := range methods {
		apptest.Eventually(t, "a first answer", func() bool {
			_, err := c.call(t.Context(), method, fmt.Sprint(method, " ", l.sent.Add(1)))
			return err == nil
		})
	}
	l.failed = map[string][]error{}
	var calls sync.WaitGroup
	defer calls.Wait()
	over := make(chan struct{})
	defer close(over)
	calls.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-over:
				return
			case <-tick:
			}
			for _, method := range methods {
				calls.Go(func() { l.call(t.Context(), c, method) })
			}
		}
	})
	during()
}

func (l *load) call(ctx context.Context, c caller, method string) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	pids, err := c.call(ctx, method, fmt.Sprint(method, " ", l.sent.Add(1)))
	for pid := range strings.FieldsSeq(pids) {
		l.seen.Store(pid, true)
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.failed[method] = append(l.failed[method], err)
	}
}

func (l *load) want(t *testing.T, journal string, flawless ...string) {
	t.Logf("%d calls; failed: %d GET, %d POST, %d gRPC", l.sent.Load(), len(l.failed["GET"]), len(l.failed["POST"]), len(l.failed["gRPC"]))
	for _, method := range flawless {
		if errs := l.failed[method]; len(errs) > 0 {
			t.Errorf("%d calls by %s failed, the first with: %v", len(errs), method, errs[0])
		}
	}
	text, err := os.ReadFile(journal)
	check(t, err)
	ran := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if ran[line] && !strings.HasPrefix(line, http.MethodGet) {
			t.Errorf("ran twice: %s", line)
		}
		ran[line] = true
	}
}

func TestACallsBWhileBothAreRestarted(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	eachRegistry(t, func(t *testing.T, p place) {
		t.Parallel()
		l, journal := new(load), filepath.Join(t.TempDir(), "journal")
		b := &fleet{t: t, place: p, journal: journal, wait: "1s", load: l}
		a := &fleet{t: t, place: place{p.kind, p.addr, "a" + p.service}, next: p.service, wait: "1s", load: l}
		_, direct := startCaller(t, p.lookUp())
		b.add()
		b.add()
		apptest.Eventually(t, "B is listed", func() bool {
			_, err := direct.call(t.Context(), http.MethodGet, http.MethodGet)
			return err == nil
		})
		a.add()
		a.add()
		_, c := startCaller(t, a.place.lookUp())
		l.run(t, c, func() {
			var both sync.WaitGroup
			both.Go(a.roll)
			both.Go(b.roll)
			both.Wait()
		})
		l.want(t, journal, methods...)
	})
}

func TestWithNoWaitOnlyAPOSTCanFail(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	eachRegistry(t, func(t *testing.T, p place) {
		t.Parallel()
		l, journal := new(load), filepath.Join(t.TempDir(), "journal")
		b := &fleet{t: t, place: p, journal: journal, wait: "0s", load: l}
		b.add()
		b.add()
		_, c := startCaller(t, p.lookUp())
		l.run(t, c, b.roll)
		l.want(t, journal, http.MethodGet, "gRPC")
	})
}
