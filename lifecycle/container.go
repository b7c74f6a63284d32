package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// A Container holds an app's steps, and runs their start and their stop, once.
// Steps are added while the app is built. All methods are safe for concurrent use.
type Container struct {
	recorder    *recorder
	source      *config.Source
	shutdowner  fx.Shutdowner
	logger      *slog.Logger
	assignments []*assignment
	config      Config
	startup     StartupConfig
	prepare     func() (*plan, error) // makePlan, once

	state       atomic.Int32
	plan        atomic.Pointer[plan]
	report      atomic.Pointer[Report]
	lastRequest atomic.Pointer[time.Time] // noted only while Withdrawn

	listing     sync.Mutex // held by Withdraw and Restore
	withdrawn   atomic.Bool
	withdrawnAt atomic.Pointer[time.Time] // set while every registry has confirmed it

	stopping  chan struct{} // closed when the stop begins
	hurry     chan struct{} // closed by a second Ctrl-C
	hurryOnce sync.Once
	stopOnce  sync.Once
	stopErr   error // written within stopOnce

	mu          sync.Mutex // guards the rest
	watched     map[string]bool
	cancelStart context.CancelCauseFunc
	signals     *signals
	signal      string    // the first one
	signalled   time.Time // when it came
	failure     error     // the first one
}

// State is how far an app has come. It only moves forward.
type State int

// The states, in order. An app can be ready for traffic only in StateRunning.
const (
	StateNew State = iota
	StateStarting
	StateRunning
	StateStopping
	StateStopped
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s < StateNew || s > StateStopped {
		return fmt.Sprintf("State(%d)", int(s))
	}
	return [...]string{"new", "starting", "running", "stopping", "stopped"}[s]
}

// Append adds a step. Call it from a constructor or an invoked function.
// Mistakes in h fail the start.
func (c *Container) Append(h Hook) {
	if !c.recorder.record(&step{Hook: h}) {
		c.tooLate(h.Name)
	}
}

func (c *Container) tooLate(name string) {
	c.Fail(fmt.Errorf("step %q was added after the start began; add it from a constructor or an fx.Invoke", name))
}

// Watch tells the wait that the named Server step reports its traffic, by
// calling arrived for every request that is not a probe, at least while the
// service is [Container.Withdrawn]. If any Server step does not, quiet cannot
// be seen and the wait lasts shutdown.wait.max.
func (c *Container) Watch(step string) (arrived func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched[step] = true
	return func() {
		if c.Withdrawn() {
			c.lastRequest.Store(new(time.Now()))
		}
	}
}

// Fail stops the service gracefully, with exit status 1.
func (c *Container) Fail(err error) {
	if err == nil {
		return
	}
	c.Logger().Error("the service has failed", "error", err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, err)
	if c.cancelStart != nil && c.State() == StateStarting {
		c.cancelStart(err)
	}
	_ = c.shutdowner.Shutdown(fx.ExitCode(1)) // it fails only if a stop was already asked for
}

// Logger returns the app's logger.
func (c *Container) Logger() *slog.Logger { return cmp.Or(c.logger, slog.Default()) }

// State returns how far the app has come.
func (c *Container) State() State { return State(c.state.Load()) }

// Stopping returns a channel that is closed when the stop begins.
func (c *Container) Stopping() <-chan struct{} { return c.stopping }

// Report returns the report of the stop, if that is over.
func (c *Container) Report() (Report, bool) {
	if r := c.report.Load(); r != nil {
		return *r, true
	}
	return Report{}, false
}

// Status is a step at one instant.
type Status struct {
	Name  string
	Stage Stage
	Addr  net.Addr // nil unless it has started and listens
	TLS   bool     // it serves TLS at Addr
	Work  Work
	// Counts reports whether the step counts its work.
	Counts bool
	// StartDuration and StopDuration are 0 until the hook is over.
	StartDuration, StopDuration time.Duration
	// Stopping reports whether the step's stop has begun and is not over.
	Stopping bool
	// Outcome is empty until the step has stopped.
	Outcome Outcome
}

// Steps returns the steps by stage and name, once the start has begun.
func (c *Container) Steps() []Status {
	p := c.plan.Load()
	if p == nil {
		return nil
	}
	var all []Status
	for _, s := range p.sorted {
		status := Status{Name: s.Name, Stage: s.Stage, Work: s.work(), Counts: s.Work != nil}
		if s.isUp() {
			status.StartDuration, status.TLS = s.started.Load().duration, s.TLS != nil && s.TLS()
			if s.Addr != nil {
				status.Addr = s.Addr()
			}
		}
		if r := s.stopped.Load(); r != nil {
			status.StopDuration, status.Outcome = r.Duration, r.Outcome
		} else {
			status.Stopping = s.turn.Load()
		}
		all = append(all, status)
	}
	return all
}

// Addr returns the address that the named step listens on, or nil if there is
// no such step, it has not started, or it does not listen.
func (c *Container) Addr(step string) net.Addr {
	for _, s := range c.Steps() {
		if s.Name == step {
			return s.Addr
		}
	}
	return nil
}
