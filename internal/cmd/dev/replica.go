package dev

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/internal/sys/process"
	"github.com/lastcall/lastcall/lifecycle"
)

// A replica is one process of a service.
type replica struct {
	*process.Process
	box   *app.Sandbox
	addrs map[string]string // where it listens behind the fronts, by setting
	told  bool              // to stop; guarded by the session's lock

	// These are set once it runs.
	routes     map[string][]string // by Server step
	hasOwnPort bool                // a server of its own listens where the next process's would

	done   chan struct{} // closed once it has exited, and the rest is set
	err    error
	report *lifecycle.Report
}

// noWait suits callers that hold no stale address.
var noWait = map[string]string{"shutdown.wait.min": "0s", "shutdown.wait.max": "0s"}

// start runs a build, which it closes when that has exited. It returns once the service is running, or has exited.
// It may call serving sooner, once only the registries are left to start.
func (s *service) start(ctx context.Context, box *app.Sandbox, serving func(*replica)) (r *replica, running bool, err error) {
	r = &replica{box: box, done: make(chan struct{})}
	if r.addrs, err = freeAddrs(box.Listeners); err == nil {
		err = s.launch(r)
	}
	if err != nil {
		return nil, false, errors.Join(err, box.Close())
	}
	starting, started := context.WithCancel(ctx)
	var replaced bool
	var patience sync.WaitGroup
	if s.watcher != nil && s.last != nil {
		patience.Go(func() { replaced = s.yieldToSave(starting, r) })
	}
	running = r.awaitRunning(ctx, sync.OnceFunc(func() {
		started()
		if patience.Wait(); !replaced {
			serving(r)
		}
	}))
	started()
	if patience.Wait(); running && !replaced {
		return r, true, nil
	}
	if <-r.done; replaced {
		return r, false, errors.New("a newer save has ended the start")
	}
	return r, false, r.err
}

// yieldToSave stops a reload that is slow to start, as when a constructor hangs, once there is a newer save.
func (s *service) yieldToSave(starting context.Context, r *replica) bool {
	say := sync.OnceFunc(func() { fmt.Fprintln(s.log, "It is still starting. A save gives it up.") })
	for pause := 5 * time.Second; ; pause = 50 * time.Millisecond {
		select {
		case <-starting.Done():
			return false
		case <-time.After(pause):
		}
		if s.watcher.Pending() {
			s.tell(r)
			return true
		}
		say()
	}
}

// tell asks a replica to stop, unless it has been.
func (s *session) tell(r *replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.told {
		r.Signal(syscall.SIGTERM)
	}
	r.told = true
}

func (r *replica) startedFile() string { return filepath.Join(r.box.Scratch, "started.json") }

func (s *service) launch(r *replica) (err error) {
	report := cmp.Or(r.box.ReportFile, filepath.Join(r.box.Scratch, "report.json"))
	settings := maps.Clone(r.addrs)
	maps.Copy(settings, noWait)
	settings["shutdown.report"] = report
	cmd := r.box.Command(settings)
	cmd.Env = append(cmd.Env, "SCAFFOLD_STARTED="+r.startedFile())
	explain := s.explainer(r.box)
	stdout, stderr := &lines{to: s.out, after: explain}, &lines{to: s.log, after: explain}
	cmd.Stdout, cmd.Stderr = stdout, stderr

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.signals) > 0 {
		return context.Canceled
	}
	began := time.Now()
	if r.Process, err = process.Start(cmd); err != nil {
		return err
	}
	s.live[r] = true
	go func() {
		defer close(r.done)
		if err := r.Wait(); err != nil {
			r.err = fmt.Errorf("the service ended with %w", err)
		}
		stdout.flush()
		stderr.flush()
		// A service that was killed wrote no report; the file may be an earlier process's.
		if report, ok := app.ReadReport(report); ok && report.Began.After(began) {
			r.report = &report
		}
		r.box.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.live, r)
	}()
	return nil
}

// explainer returns a function that sees each line of a process, and says once what SQLite may have caused.
func (s *service) explainer(box *app.Sandbox) func(line string) {
	say := sync.OnceFunc(func() { fmt.Fprintf(s.log, "\n%s\n\n", box.Caveat()) })
	return func(line string) {
		if strings.Contains(line, "SQL logic error") && box.Caveat() != "" {
			say()
		}
	}
}

func (r *replica) awaitRunning(ctx context.Context, serving func()) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if !r.box.Calls("lifecycle.(*Container).tellStarted") { // its library can tell only through its ports
		return app.AwaitReady(ctx, app.ReadyURL(r.addrs["admin.addr"]), r.addrs["http.addr"])
	}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		var told struct {
			Routes  map[string][]string
			Running bool
		}
		if data, err := os.ReadFile(r.startedFile()); err != nil || json.Unmarshal(data, &told) != nil {
			continue
		}
		if !told.Running {
			serving()
			continue
		}
		r.routes = told.Routes
		for step := range r.routes {
			r.hasOwnPort = r.hasOwnPort || r.addrs[addrKey(step)] == ""
		}
		return true
	}
	return false
}

// addrKey returns the setting of a server's address: for http.internal, http.named.internal.addr.
func addrKey(step string) string { return strings.Replace(step, ".", ".named.", 1) + ".addr" }

// retire stops a replica after a pause, and shows its stop only if that was not clean.
func (s *service) retire(r *replica, pause time.Duration) {
	s.retired.Go(func() {
		select {
		case <-time.After(pause):
		case <-r.done:
		}
		s.tell(r)
		if <-r.done; r.err != nil && r.report != nil {
			var text strings.Builder
			draw.Timeline(&text, *r.report)
			fmt.Fprintf(s.log, "\nThe old process did not stop cleanly.\n%s\n", &text)
		}
	})
}

// freeAddrs returns a distinct, free loopback address for each key.
func freeAddrs(keys map[string]string) (map[string]string, error) {
	addrs := map[string]string{}
	for key := range keys {
		l, err := process.ListenLow()
		if err != nil {
			return nil, err
		}
		defer l.Close() // held until all are chosen
		addrs[key] = l.Addr().String()
	}
	return addrs, nil
}
