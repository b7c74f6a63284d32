//go:build unix

package spring_test

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

// buildService generates a service with no flags, and builds it in its directory.
func buildService(t *testing.T) (binary string) {
	t.Helper()
	dir := shell.NewService(t)
	binary = filepath.Join(dir, "orders")
	// The tag only adds the driver for the SQL stand-in.
	build := shell.Command(dir, "go", "build", "-tags=lastcall_dev", "-ldflags=-s -w", "-o", binary)
	shell.Succeed(t, shell.WithEnv(build, "GOWORK=off"))
	return binary
}

// A service is what one set of replicas shares: a name in Nacos, and backends.
type service struct {
	name, binary string
	env          []string
}

func newService(t *testing.T, binary string) service {
	name := "orders-" + strings.ToLower(rand.Text())
	return service{name, binary, append(devstack.ForTest(t).Env(), "LASTCALL_NACOS_SERVICE="+name)}
}

// A replica is one process of the service. It is killed if it still runs when the test ends.
type replica struct {
	*shell.Session
	addr    string
	started time.Time
	report  string // the path
}

// start returns once the replica is ready.
func (s service) start(t *testing.T) *replica {
	t.Helper()
	r := &replica{started: time.Now(), report: filepath.Join(t.TempDir(), "report.json")}
	cmd := shell.WithEnv(shell.Command(filepath.Dir(s.binary), s.binary), s.env...)
	r.Session = shell.Start(t, shell.WithEnv(cmd, "LASTCALL_SHUTDOWN_REPORT="+r.report))
	r.addr = r.Expect(`serving HTTP.* addr=(\S+)`)
	admin := r.Expect(`serving probes.* addr=(\S+)`)
	r.Until("readiness", func() bool {
		return strings.HasPrefix(shell.Call(http.MethodGet, "http://"+admin+"/readyz", ""), "200")
	})
	return r
}

// accepted reports whether this replica accepted the call. An earlier one may have had its port.
func (r *replica) accepted(c call) bool {
	return c.accepted() && c.replica == r.addr && c.began.After(r.started)
}

// stop sends SIGTERM and waits for the exit, which must have status 0 and a clean report.
func (r *replica) stop() (took time.Duration) {
	r.T.Helper()
	signalled := time.Now()
	r.Signal(syscall.SIGTERM)
	select {
	case <-r.Done():
	case <-time.After(stopLimit):
		r.T.Fatalf("%s still runs %v after SIGTERM:\n%s", r.addr, stopLimit, r.Output())
	}
	took = time.Since(signalled)
	if err := r.Wait(); err != nil {
		r.T.Errorf("%s: %v:\n%s", r.addr, err, r.Output())
	}
	var report lifecycle.Report
	text := shell.Read(r.T, r.report)
	shell.Must(r.T, json.Unmarshal([]byte(text), &report))
	if !report.Clean() || report.Cause != "SIGTERM" {
		r.T.Errorf("%s reports no clean stop on SIGTERM:\n%s", r.addr, text)
	}
	return took
}
