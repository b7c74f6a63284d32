package lifecycle

import (
	"context"
	"errors"
	"time"
)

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
	if !s.isUp() {
		return StepReport{Outcome: OK}
	}
	if s.OnStop == nil {
		return r.endedInTime(s, nil, end)
	}
	hurry := r.hurry
	select {
	case <-hurry: // a step that begins after the second Ctrl-C has a moment to end cleanly
		forceAt, hurry = earlier(forceAt, time.Now().Add(moment)), nil
	default:
	}

	s.forceAt.Store(&forceAt)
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
			return r.endedInTime(s, err, end)
		}
		done <- err // it watched the deadline itself, and has work left to force
	case <-timer.C:
	case <-hurry:
	}

	atForce, countErr := r.workDone(s, moment/4)
	atForce.Abandoned += atForce.Running + atForce.Queued
	cancel()
	forced := r.call(s, func() error {
		if s.Force != nil {
			s.Force()
		}
		return nil
	})
	// A stop that has fallen behind gives even the last steps time to be called.
	giveUp := time.After(max(min(moment, time.Until(end)), time.Millisecond))
	errs := []error{countErr}
	for _, call := range []chan error{done, forced} {
		select {
		case err := <-call:
			errs = append(errs, err)
		case <-giveUp:
			return newStepReport(Abandoned, errors.Join(errs...), atForce)
		}
	}
	return newStepReport(Forced, errors.Join(errs...), atForce)
}

// endedInTime reports on a step that did not have to be forced.
func (r *run) endedInTime(s *step, err error, end time.Time) StepReport {
	done, countErr := r.workDone(s, min(r.moment, time.Until(end)))
	return newStepReport(OK, errors.Join(err, countErr), done)
}

// leastPatience is what a hook's Work gets even when the stop has fallen behind.
const leastPatience = 10 * time.Millisecond

// countWorkSoFar is called before any work is told of the stop, so that the
// report misses nothing that happens in answer to it.
func (r *run) countWorkSoFar() {
	r.before = map[*step]*answer[Work]{}
	for _, s := range r.plan.steps {
		if a := r.askWork(s); a != nil {
			r.before[s] = a
		}
	}
	giveUp := time.Now().Add(r.moment / 10)
	for _, a := range r.before {
		_, _ = a.within(time.Until(giveUp)) // workDone takes the answer, a late one too
	}
}

// workDone returns the step's counts, with its totals counted from the beginning of the stop.
func (r *run) workDone(s *step, patience time.Duration) (Work, error) {
	a := r.askWork(s)
	if a == nil {
		return Work{}, nil
	}
	giveUp := time.Now().Add(max(patience, leastPatience))
	now, err := a.within(time.Until(giveUp))
	if err != nil || r.before[s] == nil { // the step had not started by then
		return now, err
	}
	before, err := r.before[s].within(time.Until(giveUp))
	if err != nil {
		before = now
	}
	now.Finished, now.Failed, now.Abandoned = now.Finished-before.Finished, now.Failed-before.Failed, now.Abandoned-before.Abandoned
	return now, err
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
