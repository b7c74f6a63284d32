package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle/internal/callers"
	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// A Container holds an app's steps, and runs their start and their stop, once.
// Steps are added while the app is built. All methods are safe for concurrent use.
type Container struct {
	recorder    *recorder
	source      *config.Source
	shutdowner  fx.Shutdowner
	logger      *slog.Logger
	assignments []*assignment
	ballast     []byte   // see HeapFloor
	remarks     []string // what the plan has had to pass over
	limits
	prepare func() (*plan, error) // makePlan, once

	startFailed atomic.Bool // the stop is a rollback, which logs one line unless it fails too
	state       atomic.Int32
	plan        atomic.Pointer[plan]
	report      atomic.Pointer[Report]
	stopBegan   atomic.Pointer[time.Time]

	built     time.Time // the callers' clock counts from here
	callers   callers.Table
	waitedFor atomic.Pointer[[]CallerReport]

	listing    sync.Mutex // held by Withdraw and Restore
	withdrawn  atomic.Bool
	withdrawal atomic.Pointer[withdrawal] // set while every registry has confirmed it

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

// Deadline returns when the named step will be forced, once the stop has begun.
// For a step with a Timeout of its own, it assumes that its turn comes now.
// Work that would end later is better refused than accepted.
func (c *Container) Deadline(step string) (deadline time.Time, ok bool) {
	s := c.find(step)
	if s == nil || s.forceAt.Load() == nil {
		return time.Time{}, false
	}
	deadline = *s.forceAt.Load()
	if s.Timeout > 0 {
		deadline = earlier(deadline, time.Now().Add(s.Timeout))
	}
	return deadline, true
}

// Provided returns a function that builds each type that the app provides with no
// name or group. It is for a module that works with what an app happens to have.
// Call those functions from a constructor or an fx.Invoke. Once the start has begun, it lists only what has been built.
func (c *Container) Provided() map[reflect.Type]func() (any, error) {
	return c.ProvidedAs("")
}

// ProvidedAs is [Container.Provided] for what is tagged name:"NAME".
func (c *Container) ProvidedAs(name string) map[reflect.Type]func() (any, error) {
	return wiring.Provided(c.shutdowner, name, c.State() != StateNew)
}

// Report returns the report of the stop, if that is over.
func (c *Container) Report() (Report, bool) {
	if r := c.report.Load(); r != nil {
		return *r, true
	}
	return Report{}, false
}

// ReportSoFar returns the report of the steps that have stopped, once the stop has
// begun. It is for a Monitor step, whose turn comes before the report is complete.
func (c *Container) ReportSoFar() (Report, bool) {
	began := c.stopBegan.Load()
	if began == nil {
		return Report{}, false
	}
	r := &Report{Version: 1, Began: *began, Duration: time.Since(*began), Timeout: c.config.Timeout, Steps: c.plan.Load().stoppedSteps()}
	_ = c.complete(r) // the report holds the same
	return *r, true
}
