package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// stop is fx's OnStop.
func (c *Container) stop(ctx context.Context) error {
	return c.runStop(ctx, 0)
}

// runStop runs the one stop, or joins it. patience is how long a step whose
// OnStart is still running may keep the others waiting.
func (c *Container) runStop(ctx context.Context, patience time.Duration) error {
	c.stopOnce.Do(func() {
		r := c.newRun(ctx, patience)
		c.state.Store(int32(StateStopping))
		close(c.stopping)
		defer context.AfterFunc(ctx, c.hurryUp)() // the caller has stopped waiting
		report := r.run()
		c.cancelStart(context.Canceled)
		c.recorder.mute()
		c.endSignals()
		c.stopErr = c.complete(report)
		c.report.Store(report)
		c.state.Store(int32(StateStopped))
		c.publish(report, r.deadline)
	})
	return c.stopErr
}

// A run is one stop in progress.
type run struct {
	*Container
	plan     *plan
	began    time.Time
	deadline time.Time     // when the process must be gone
	end      time.Time     // when the last step must have ended
	span     time.Duration // from the first step to end
	moment   time.Duration
	patience time.Duration
	values   context.Context
}

func (c *Container) newRun(ctx context.Context, patience time.Duration) *run {
	now := time.Now()
	r := &run{Container: c, plan: c.plan.Load(), patience: patience, values: context.WithoutCancel(ctx)}
	c.mu.Lock()
	r.began = cmp.Or(c.signalled, now)
	c.mu.Unlock()
	// An app that has sat on the signal for too long still gets to close its stores.
	r.deadline = later(r.began.Add(c.config.Timeout), now.Add(momentOf(c.config.Timeout)))
	if d, ok := ctx.Deadline(); ok {
		r.deadline = earlier(r.deadline, d)
	}
	left := r.deadline.Sub(now)
	r.end, r.moment = r.deadline.Add(-exitMargin(left)), momentOf(left)
	r.span = r.end.Sub(now)
	return r
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (r *run) run() *Report {
	// A blocked log must not hold up the stop.
	announced := make(chan struct{})
	go func() {
		defer close(announced)
		r.Logger().Info("stopping", "timeout", r.deadline.Sub(r.began).Round(time.Millisecond))
	}()
	r.plan.graph.Walk(func(n int) {
		if n >= len(r.plan.steps) || !r.mustStop(r.plan.steps[n]) {
			return
		}
		s, began := r.plan.steps[n], time.Now()
		s.turn.Store(true)
		var result StepReport
		if end := r.plan.latestEnd(n, r.end, r.span); s.Stage == stageWait {
			result = r.wait(end)
		} else {
			result = r.stopStep(s, end)
		}
		result.Name, result.Stage, result.Source = s.Name, s.Stage, s.source()
		result.Start, result.Duration = began.Sub(r.began), time.Since(began)
		s.stopped.Store(&result)
	})
	report := &Report{Version: 1, Began: r.began, Duration: time.Since(r.began), Timeout: r.deadline.Sub(r.began)}
	var results []*StepReport // pointers, since a stable sort moves each many times
	for _, s := range r.plan.sorted {
		if result := s.stopped.Load(); result != nil {
			results = append(results, result)
		}
	}
	slices.SortStableFunc(results, func(a, b *StepReport) int { return cmp.Compare(a.Start, b.Start) })
	report.Steps = slices.Grow(report.Steps, len(results))
	for _, result := range results {
		report.Steps = append(report.Steps, *result)
	}
	select {
	case <-announced:
	case <-time.After(time.Until(r.end)):
	}
	return report
}

// mustStop reports whether the step has started or still may.
func (r *run) mustStop(s *step) bool {
	if s.Stage == stageWait && r.patience > 0 {
		// After a failed start, callers know the address only if a registry told them.
		return slices.ContainsFunc(r.plan.in(Registry), (*step).isUp)
	}
	return s.isUp() || s.pending != nil && s.started.Load() == nil
}

// stopStep runs OnStop, forces it when its time is up, and returns by end.
func (r *run) stopStep(s *step, end time.Time) StepReport {
	now := time.Now()
	moment := min(r.moment, max(end.Sub(now)/2, 0))
	forceAt := end.Add(-moment)
	if s.Timeout > 0 {
		forceAt = earlier(forceAt, now.Add(s.Timeout))
	}
	if s.started.Load() == nil {
		select {
		case <-s.pending:
		case <-r.hurry:
		case <-time.After(min(r.patience, time.Until(forceAt))):
		}
	}
	if s.started.Load() == nil {
		r.stopWhenStarted(s)
		return StepReport{Outcome: Abandoned, Error: "its OnStart did not return"}
	}
	if !s.isUp() || s.OnStop == nil {
		return StepReport{Outcome: OK}
	}
	hurry := r.hurry
	select {
	case <-hurry: // a step that begins after the second Ctrl-C has a moment to end cleanly
		forceAt, hurry = earlier(forceAt, time.Now().Add(moment)), nil
	default:
	}

	before := s.work()
	ctx, cancel := context.WithCancel(r.values)
	defer cancel()
	done := r.call(s, func() error {
		if s.SetListed != nil {
			r.awaitListing()
		}
		return s.OnStop(stepContext{ctx, forceAt})
	})
	timer := time.NewTimer(time.Until(forceAt))
	defer timer.Stop()
	select {
	case err := <-done:
		if err == nil || time.Now().Before(forceAt) {
			return newStepReport(OK, err, before, s.work())
		}
		done <- err // it watched the deadline itself, and has work left to force
	case <-timer.C:
	case <-hurry:
	}

	atForce := s.work()
	atForce.Abandoned += atForce.Running + atForce.Queued
	cancel()
	forced := r.call(s, func() error {
		if s.Force != nil {
			s.Force()
		}
		return nil
	})
	// A stop that has fallen behind gives even the last steps time to be called.
	timer.Reset(max(min(moment, time.Until(end)), time.Millisecond))
	var errs []error
	for _, call := range []chan error{done, forced} {
		select {
		case err := <-call:
			errs = append(errs, err)
		case <-timer.C:
			return newStepReport(Abandoned, errors.Join(errs...), before, atForce)
		}
	}
	return newStepReport(Forced, errors.Join(errs...), before, atForce)
}

func (r *run) call(s *step, f func() error) chan error {
	done := make(chan error, 1)
	r.guarded(s.Name, f, func(err error) { done <- err })
	return done
}

// stopWhenStarted undoes an abandoned OnStart if it succeeds after all.
func (r *run) stopWhenStarted(s *step) {
	r.call(s, func() error {
		if <-s.pending; !s.isUp() || s.OnStop == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(r.values, r.config.Timeout)
		defer cancel()
		return s.OnStop(ctx)
	})
}

// stepContext shows a hook when it will be forced. It has no timer of its own,
// so the step's work is counted before it is cancelled.
type stepContext struct {
	context.Context
	deadline time.Time
}

func (c stepContext) Deadline() (time.Time, bool) { return c.deadline, true }

// Err says DeadlineExceeded once the deadline has come, as hooks expect.
func (c stepContext) Err() error {
	err := c.Context.Err()
	if err != nil && !time.Now().Before(c.deadline) {
		return context.DeadlineExceeded
	}
	return err
}
