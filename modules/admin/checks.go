package admin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/metric"
)

// Checks are the app's own conditions for readiness. A failing one makes /readyz answer 503, and does nothing else.
type Checks struct {
	container *lifecycle.Container
	timeout   time.Duration

	mu  sync.Mutex // guards all, and each check's fields
	all []*check
}

type check struct {
	name string
	test func(context.Context) error
	// running is nil between calls. It ends with the call or its time, and has the result as its cause.
	// The probes that come meanwhile share it, so a check that hangs holds one goroutine.
	running context.Context
	known   bool // failed holds a result
	failed  bool
}

var (
	validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)
	errPassed = errors.New("passed")
)

// Add has test called for each probe while the service runs, side by side with the other checks. It has
// admin.check_timeout. Its error goes to the log, and not into the answer.
func (cs *Checks) Add(name string, test func(context.Context) error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case !validName.MatchString(name):
		return fmt.Errorf("admin: %q cannot name a check; use letters, digits, '_', '.' and '-'", name)
	case test == nil:
		return fmt.Errorf("admin: the check %s has no function", name)
	case slices.ContainsFunc(cs.all, func(c *check) bool { return c.name == name }):
		return fmt.Errorf("admin: there are two checks named %s; rename one", name)
	}
	cs.all = append(cs.all, &check{name: name, test: test})
	return nil
}

// run returns a line for each check.
func (cs *Checks) run() (lines []string, passed bool) {
	cs.mu.Lock()
	checks := slices.Clone(cs.all)
	trials := make([]context.Context, len(checks))
	for i, c := range checks {
		if c.running == nil {
			c.running = cs.try(c)
		}
		trials[i] = c.running
	}
	cs.mu.Unlock()
	passed = true
	for i, c := range checks {
		<-trials[i].Done()
		verdict, err := "ok", context.Cause(trials[i])
		if errors.Is(err, errPassed) {
			err = nil
		} else {
			verdict, passed = "failed", false
		}
		cs.note(c, err)
		lines = append(lines, "check "+c.name+": "+verdict)
	}
	return lines, passed
}

// try is called with the lock held. The stop ends a trial, which might hold a connection that a store waits for.
func (cs *Checks) try(c *check) context.Context {
	limited, cancel := context.WithTimeoutCause(context.Background(), cs.timeout, fmt.Errorf("no result within admin.check_timeout (%s)", cs.timeout))
	ctx, end := context.WithCancelCause(limited)
	go func() {
		select {
		case <-cs.container.Stopping():
			cancel()
		case <-ctx.Done():
		}
	}()
	go func() {
		err := errors.New("it ended its goroutine")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
			}
			cs.mu.Lock()
			defer cs.mu.Unlock()
			c.running = nil
			end(err)
			cancel()
		}()
		if err = c.test(limited); err == nil {
			err = errPassed
		}
	}()
	return ctx
}

// note logs a change.
func (cs *Checks) note(c *check, err error) {
	if cs.container.State() != lifecycle.StateRunning {
		return
	}
	cs.mu.Lock()
	was := c.failed
	c.known, c.failed = true, err != nil
	cs.mu.Unlock()
	switch {
	case err != nil && !was:
		cs.container.Logger().Warn("a readiness check fails", "check", c.name, "error", err)
	case err == nil && was:
		cs.container.Logger().Info("a readiness check passes again", "check", c.name)
	}
}

func (cs *Checks) samples() (samples []metric.Sample) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.all {
		if c.known {
			samples = append(samples, metric.Sample{
				Name: "lastcall_check_failing", Help: "1 if the readiness check failed at the latest probe.",
				Labels: map[string]string{"check": c.name}, Value: oneIf(c.failed),
			})
		}
	}
	return samples
}
