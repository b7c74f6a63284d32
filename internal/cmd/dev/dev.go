// Package dev runs services on the embedded servers, and reloads them on each save, until it is stopped.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/cmd/topic"
	"github.com/lastcall/lastcall/internal/usage"
	"github.com/lastcall/lastcall/modules/devstack"
)

// Options are what the user asked for.
type Options struct {
	Dirs                       []string // none for the current one
	NoWatch, Keep, ServersOnly bool
}

// A session is one run of the command.
type session struct {
	Options
	out, log io.Writer // each takes whole lines from any goroutine
	keep     string    // the directory for the data, or ""
	pool     *devstack.Pool
	services []*service
	beacon   topic.Beacon

	mu      sync.Mutex
	live    map[*replica]bool // those that have not exited
	signals []os.Signal       // that have been passed on
}

// Run runs the services until they have ended, and prints the timeline of each stop. The end
// of ctx cancels the preparations; once a service runs, it gets this process's signals.
func Run(ctx context.Context, o Options, stdout, stderr io.Writer) (err error) {
	if len(o.Dirs) == 0 {
		o.Dirs = []string{"."}
	}
	s := &session{Options: o, live: map[*replica]bool{}}
	s.out, s.log = share(stdout, stderr)
	apps, err := s.find(ctx)
	if err != nil {
		return err
	}
	if o.Keep {
		var release io.Closer
		if s.keep, release, err = holdKeepDir(apps[0].Dir); err != nil {
			return err
		}
		defer release.Close()
	}
	s.pool = devstack.NewPool(s.keep)
	defer func() { err = errors.Join(err, s.beacon.Close(), s.pool.Close()) }()
	builds := map[*service]*app.Sandbox{}
	for _, a := range apps {
		svc := s.newService(a, apps)
		s.services = append(s.services, svc)
		defer svc.close()
		if err := svc.prepare(ctx); err != nil {
			return err
		}
		builds[svc] = svc.first
	}
	s.describeServers(builds)
	if o.ServersOnly {
		s.printVariables(ctx)
		return nil
	}
	return s.run(ctx)
}

func (s *session) find(ctx context.Context) (apps []*app.App, _ error) {
	for _, dir := range s.Dirs {
		a, err := app.Find(ctx, dir)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(apps, func(other *app.App) bool { return other.Dir == a.Dir }) {
			return nil, usage.Errorf("%s is given twice", dir)
		}
		if err := a.CheckServers(); err != nil {
			return nil, err
		}
		apps = append(apps, a)
	}
	return apps, nil
}

// run ends when every service has. One that ends for good takes the others with it.
func (s *session) run(ctx context.Context) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := ctx.Err(); err != nil { // a signal came before Notify
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) // only once the signal has been passed on
	defer stop()
	results := make(chan error)
	for _, svc := range s.services {
		go func() {
			err := svc.run(ctx)
			if err != nil && len(s.services) > 1 {
				err = fmt.Errorf("%s: %w", svc.app.Name, err)
			}
			results <- err
		}()
	}
	var errs []error
	for interrupts := 0; len(errs) < len(s.services); stop() {
		select {
		case err := <-results:
			errs = append(errs, err)
			if ctx.Err() == nil {
				s.signal(syscall.SIGTERM)
			}
		case sig := <-signals:
			if sig == os.Interrupt {
				interrupts++
			}
			s.signal(s.translate(sig, interrupts))
		}
	}
	for _, svc := range s.services {
		svc.printTimeline()
	}
	return errors.Join(errs...)
}

// translate returns the signal for the services, and says what it means.
func (s *session) translate(sig os.Signal, interrupts int) os.Signal {
	switch {
	case sig == syscall.SIGHUP: // the terminal has gone
		return syscall.SIGTERM
	case sig != os.Interrupt:
	case interrupts == 1:
		fmt.Fprintln(s.log, "\nStopping. Press Ctrl-C again to hurry.")
	case interrupts == 2:
		fmt.Fprintln(s.log, "\nHurrying: work in flight is cancelled. Press Ctrl-C again to kill.")
	default:
		return os.Kill
	}
	return sig
}

// signal passes one on to every process. The first spares those that are stopping already, which it would hurry.
func (s *session) signal(sig os.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.live {
		if !r.told || len(s.signals) > 0 || sig == syscall.SIGQUIT {
			r.Signal(sig)
		}
		r.told = true
	}
	s.signals = append(s.signals, sig)
}
