package drill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/sys/process"
)

// A replica is one process of the subject.
type replica struct {
	number   int
	name     string
	addr     string // of the server that it announces
	grpcAddr string
	admin    string // the address of its admin module, if it has one
	cmd      *exec.Cmd
	process  *process.Process
	log      string // the file with its output
	report   string // the file with its stop's report
	subject  *subject

	launched, readyAt time.Duration

	ready     atomic.Bool
	signalled atomic.Bool
	ended     atomic.Bool // with its group
}

func (r *replica) exited() bool {
	select {
	case <-r.process.Done():
		return true
	default:
		return false
	}
}

// withdraw takes the replica out of its registry, if it lets itself be. Otherwise its stop is only slower.
func (r *replica) withdraw(ctx context.Context) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.admin+"/withdraw", nil)
	if err != nil || r.admin == "" {
		return
	}
	if resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req); err == nil {
		resp.Body.Close()
	}
}

// failure returns an error that ends with the replica's last output.
func (r *replica) failure(what string) error {
	const most = 2000
	data, _ := os.ReadFile(r.log) // without it, what is still worth saying
	if len(data) > most {
		_, data, _ = bytes.Cut(data[len(data)-most:], []byte("\n"))
	}
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return fmt.Errorf("%s %s, and printed nothing", r.name, what)
	}
	return fmt.Errorf("%s %s. Its output ends:\n%s", r.name, what, data)
}

// A fleet starts and stops replicas. It is safe for concurrent use.
type fleet struct {
	clock    clock
	name     string            // begins the names of the logs
	settings map[string]string // for every replica
	// fileSettings are the drill file's, which give way to the environment and to the drill's own.
	fileSettings map[string]string
	serves       bool // a replica is not ready until its HTTP port is open
	readyPath    string
	logs         string // a directory
	timeout      time.Duration
	abort        func(error) // called if a replica ends unasked

	mu       sync.Mutex
	ports    map[int]bool // given out
	replicas []*replica
}

// all returns the replicas so far, oldest first, with those that have ended.
func (f *fleet) all() []*replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.replicas)
}

// start returns a new replica once it is ready.
func (f *fleet) start(ctx context.Context, s *subject) (*replica, error) {
	r, readyURL, err := f.launch(s)
	if err != nil {
		return nil, err
	}
	go func() {
		if <-r.process.Done(); !r.signalled.Load() {
			f.abort(r.failure(fmt.Sprintf("ended by itself (%s)", r.cmd.ProcessState)))
		}
	}()

	limited, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	addr, hint := "", ""
	if f.serves {
		addr, hint = r.addr, fmt.Sprintf(" (it has to listen on %s; PORT holds the port)", r.addr)
	}
	if !app.AwaitReady(limited, readyURL, addr) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, r.failure(fmt.Sprintf("was not ready after %s%s", f.timeout, hint))
	}
	r.readyAt = f.clock.now()
	r.ready.Store(true)
	return r, nil
}

func (f *fleet) launch(s *subject) (r *replica, readyURL string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r = &replica{number: len(f.replicas) + 1, subject: s, launched: f.clock.now()}
	r.name = fmt.Sprint(f.name, " ", r.number)
	name := filepath.Join(f.logs, fmt.Sprint(f.name, "-", r.number))
	r.log, r.report = name+".log", name+".json"
	if err := os.Remove(r.report); err != nil && !errors.Is(err, os.ErrNotExist) { // an earlier drill's
		return nil, "", err
	}
	settings := map[string]string{"shutdown.report": r.report}
	for key, value := range f.settings {
		if s.takes(key) {
			settings[key] = value
		}
	}
	if r.addr, err = f.freeAddr(); err != nil {
		return nil, "", err
	}
	for _, key := range s.listeners {
		if settings[key], err = f.freeAddr(); err != nil {
			return nil, "", err
		}
	}
	r.grpcAddr, r.admin = cmp.Or(settings["grpc.addr"], r.addr), settings["admin.addr"]
	readyURL = app.ReadyURL(settings["admin.addr"])
	if f.readyPath != "" {
		readyURL = "http://" + r.addr + f.readyPath
	}

	out, err := os.Create(r.log)
	if err != nil {
		return nil, "", err
	}
	defer out.Close()
	r.cmd = s.command(r.addr, settings)
	for key, value := range f.fileSettings {
		r.cmd.Env = slices.Insert(r.cmd.Env, 0, config.Variable(key)+"="+value) // of two, the later counts
	}
	r.cmd.Env = append(r.cmd.Env, "PORT="+portOf(r.addr))
	r.cmd.Stdout, r.cmd.Stderr = out, out
	if r.process, err = process.Start(r.cmd); err != nil {
		return nil, "", err
	}
	f.replicas = append(f.replicas, r)
	return r, readyURL, nil
}

// freeAddr uses no port twice.
func (f *fleet) freeAddr() (string, error) {
	for range 1000 {
		l, err := process.ListenLow()
		if err != nil {
			return "", err
		}
		if port := l.Addr().(*net.TCPAddr).Port; l.Close() == nil && !f.ports[port] {
			f.ports[port] = true
			return l.Addr().String(), nil
		}
	}
	return "", errors.New("found no free port on loopback")
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// stop signals r and waits for it to end. After the fleet's timeout it is killed.
func (f *fleet) stop(ctx context.Context, r *replica, sig Signal) Stop {
	stop := Stop{Replica: r.number, Signal: sig, Revision: r.subject.revision, launched: r.launched, ready: r.readyAt, signalled: f.clock.now()}
	began := time.Now()
	r.signalled.Store(true)
	r.process.Signal(sig.os())
	select {
	case <-r.process.Done():
	case <-ctx.Done():
	case <-time.After(f.timeout):
		stop.Overdue = true
	}
	r.process.SignalGroup(os.Kill)
	<-r.process.Done()
	r.ended.Store(true)
	stop.Duration, stop.Exit, stop.success = time.Since(began), r.cmd.ProcessState.String(), r.cmd.ProcessState.Success()

	report, reported := app.ReadReport(r.report)
	if reported {
		stop.describe(report)
	}
	// Other programs end in ways of their own, such as by the signal itself.
	if ours := reported || r.subject.lastcall; ours && sig == Term && len(stop.Faults) == 0 && !stop.success {
		stop.Faults = []string{"it ended with " + stop.Exit}
	}
	return stop
}

// close kills what is still running.
func (f *fleet) close() {
	for _, r := range f.all() {
		if r.signalled.Store(true); !r.ended.Load() { // else its id may be another's by now
			r.process.SignalGroup(os.Kill)
		}
	}
	for _, r := range f.all() {
		<-r.process.Done()
	}
}
