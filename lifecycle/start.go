package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

type startResult struct {
	duration time.Duration
	err      error
}

// makePlan checks the settings and the hooks, and orders them.
func (c *Container) makePlan() (*plan, error) {
	hooks := c.recorder.seal()
	if err := c.recorder.tracker.Err(); err != nil {
		c.Logger().Error("cannot read dependencies from this version of fx or dig; steps of one stage will stop one by one, "+
			"the last constructed first; upgrade Lastcall, or use the versions in its go.mod", "cause", err)
	}
	var namingErr error
	c.remarks, namingErr = namePlain(hooks, c.assignments)
	if err := cmp.Or(errors.Join(c.source.Check(), namingErr), c.markBlind(hooks)); err != nil {
		return nil, err
	}
	c.coverLags(hooks)
	p, err := newPlan(hooks, c.config)
	if err != nil && c.timeoutFrom() != "" { // the app's own limit must not keep it from starting
		c.remarks = append(c.remarks, fmt.Sprintf("fx.StopTimeout (%s) is too short for shutdown.wait.min and the steps' reserves, which will be cut short", c.config.Timeout))
		c.config = c.settings
		return newPlan(hooks, c.config)
	}
	return p, err
}

// start is fx's OnStart. If it fails, it has stopped what it had started.
func (c *Container) start(fxCtx context.Context) error {
	if c.State() != StateNew {
		return errors.New("lifecycle: an app starts only once; build a new one")
	}
	if path := os.Getenv(planVariable); path != "" {
		c.exitWithPlan(path)
	}
	if wanted := strings.ToLower(os.Getenv(printVariable)); wanted != "" && wanted != "false" && wanted != "0" {
		c.exitWithSettings()
	}
	began := time.Now()
	p, err := c.prepare()
	if err != nil {
		return err
	}
	for key, path := range map[string]string{"report": c.config.Report, "summary": c.config.Summary} {
		if path == "" {
			continue
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("setting shutdown.%s: %w", key, err)
		}
	}
	c.plan.Store(p)
	for _, remark := range c.remarks {
		c.Logger().Warn(remark)
	}

	// As in fx, the context outlives a start that succeeds.
	ctx, cancel := context.WithCancelCause(fxCtx)
	c.mu.Lock()
	c.state.Store(int32(StateStarting))
	c.cancelStart, c.signals = cancel, c.watchSignals()
	if c.failure != nil {
		cancel(c.failure)
	}
	c.mu.Unlock()

	only, wanted := c.wanted(p)
	limit, patience := c.startLimit(fxCtx, only)
	timeout := fmt.Errorf("the start was given up after %s: %w", limit.Round(time.Millisecond), context.DeadlineExceeded)
	timer := time.AfterFunc(limit, func() { cancel(timeout) })
	serving := sync.OnceFunc(func() { c.tellStarted(p, false) })
	p.graph.WalkBack(func(n int) {
		if n < len(p.steps) && ctx.Err() == nil && wanted(p.steps[n]) {
			if p.steps[n].Stage == Registry { // those start last
				serving()
			}
			c.startStep(ctx, cancel, p.steps[n])
		}
	}, func(n int) bool { return n < len(p.steps) && p.steps[n].Stage == Registry })
	timer.Stop()

	c.mu.Lock()
	if err = context.Cause(ctx); err == nil {
		c.state.Store(int32(StateRunning))
	}
	c.mu.Unlock()
	if err == nil {
		c.Logger().Info("started", "duration", time.Since(began).Round(time.Millisecond), "steps", len(p.where((*step).isUp)))
		c.tellStarted(p, true)
		if only {
			_ = c.shutdowner.Shutdown() // it fails only if a stop was already asked for
		}
		return nil
	}
	if !errors.Is(err, timeout) && fxCtx.Err() == nil {
		patience = c.config.Timeout / 5
	}
	if only && errors.Is(err, errSignal) { // status 0 would say that the work is done
		err = errors.New("a signal ended the program before its work was known to be done")
	}
	if err = c.rollBack(p, err, patience); err != nil {
		return logged{err}
	}
	return nil
}

// logged is an error that the stop has logged, so that the logging module need not.
type logged struct{ error }

func (l logged) Unwrap() error { return l.error }
func (logged) Logged() bool    { return true }

// wanted reports whether a step has Only, and returns a test for those that are to start.
func (c *Container) wanted(p *plan) (only bool, wanted func(*step) bool) {
	jobs := p.where(func(s *step) bool { return s.Only })
	return len(jobs) > 0, func(s *step) bool {
		return len(jobs) == 0 || slices.ContainsFunc(jobs, func(job *step) bool {
			if job.took == nil { // then it may need any that stops after it
				return s == job || p.graph.Path(p.node[job], p.node[s]) != nil
			}
			i := slices.Index(c.recorder.steps, s)
			return i >= 0 && job.took.Bit(i) == 1
		})
	}
}

// startLimit returns the time for the start, and how long a rollback waits for
// a hook that has overrun it. fx returns, and Run exits, the instant that
// fx's own limit passes, so the start ends early enough to roll back first.
func (c *Container) startLimit(fxCtx context.Context, only bool) (limit, patience time.Duration) {
	limit, patience = c.startup.Timeout, momentOf(c.config.Timeout)/2
	if only && !c.startupSet {
		limit = maxTimeout
	}
	if deadline, ok := fxCtx.Deadline(); ok {
		left := time.Until(deadline)
		if margin := min(left/10, 5*time.Second); left-margin < limit || isOwn(left) && !c.startupSet {
			return left - margin, min(patience, margin/4)
		}
	}
	return limit, patience
}

// startStep returns when the step has started or the start is given up.
func (c *Container) startStep(ctx context.Context, giveUp context.CancelCauseFunc, s *step) {
	began := time.Now()
	s.pending = make(chan struct{})
	finish := func(err error) {
		if err != nil {
			giveUp(fmt.Errorf("start %s: %w", s.Name, err))
		}
		s.started.Store(&startResult{time.Since(began), err})
		close(s.pending)
	}
	if s.OnStart == nil {
		finish(nil)
		return
	}
	c.guarded(s.Name, func() error { return s.OnStart(ctx) }, finish)
	select {
	case <-s.pending:
	case <-ctx.Done():
	}
	if result := s.started.Load(); result == nil || result.err != nil {
		s.unfinished = true
	}
}

// rollBack stops what has started, with a fresh deadline. A signal is a
// request to stop and no failure, so then only an unclean stop is an error.
func (c *Container) rollBack(p *plan, cause error, patience time.Duration) error {
	if errors.Is(cause, errSignal) {
		return c.runStop(context.Background(), patience)
	}
	if late := p.where(func(s *step) bool { return s.unfinished }); len(late) > 0 && errors.Is(cause, context.DeadlineExceeded) {
		cause = fmt.Errorf("%w (not started: %s)", cause, listNames(late))
	}
	c.mu.Lock()
	if c.failure == nil || errors.Is(cause, c.failure) {
		c.failure = cause
	} else {
		c.failure = errors.Join(cause, c.failure)
	}
	c.startFailed.Store(true)
	c.mu.Unlock()
	return c.runStop(context.Background(), patience)
}
