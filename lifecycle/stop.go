package lifecycle

import (
	"cmp"
	"context"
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
		r.countWorkSoFar()
		c.stopBegan.Store(&r.began)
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
	waitFor  WaitConfig
	moment   time.Duration
	patience time.Duration
	values   context.Context
	before   map[*step]*answer[Work] // the counts at the beginning
}

func (c *Container) newRun(ctx context.Context, patience time.Duration) *run {
	now := time.Now()
	r := &run{Container: c, plan: c.plan.Load(), patience: patience, values: context.WithoutCancel(ctx)}
	c.mu.Lock()
	r.began = cmp.Or(c.signalled, now)
	c.mu.Unlock()
	// An app that has sat on the signal for too long still gets to close its stores.
	r.deadline = later(r.began.Add(c.config.Timeout), now.Add(momentOf(c.config.Timeout)))
	r.waitFor = c.config.Wait
	if d, ok := ctx.Deadline(); ok && (d.Before(r.deadline) || isOwn(d.Sub(now)) && !c.timeoutSet) {
		r.deadline, r.waitFor = d, c.waitWithin(d.Sub(now))
	}
	if c.inAppsOwnTest() {
		r.waitFor = WaitConfig{}
	}
	left := r.deadline.Sub(now)
	r.end, r.moment = r.deadline.Add(-exitMargin(left)), momentOf(left)
	r.span = r.end.Sub(now)
	for n, s := range r.plan.steps {
		s.forceAt.Store(new(r.plan.latestEnd(n, r.end, r.span).Add(-r.moment)))
	}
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
		shielded(func() {
			r.Logger().Log(context.Background(), r.routineLevel(), "stopping", "timeout", r.deadline.Sub(r.began).Round(time.Millisecond))
		})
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
	report := &Report{Version: 1, Began: r.began, Duration: time.Since(r.began), Timeout: r.deadline.Sub(r.began), Callers: r.Callers()}
	report.Steps = r.plan.stoppedSteps()
	select {
	case <-announced:
	case <-time.After(time.Until(r.end)):
	}
	return report
}

// stoppedSteps returns their results, in the order that they began to stop.
func (p *plan) stoppedSteps() (steps []StepReport) {
	var results []*StepReport // pointers, since a stable sort moves each many times
	for _, s := range p.sorted {
		if result := s.stopped.Load(); result != nil {
			results = append(results, result)
		}
	}
	slices.SortStableFunc(results, func(a, b *StepReport) int { return cmp.Compare(a.Start, b.Start) })
	steps = slices.Grow(steps, len(results))
	for _, result := range results {
		steps = append(steps, *result)
	}
	return steps
}

// mustStop reports whether the step has started or still may.
func (r *run) mustStop(s *step) bool {
	if s.Stage == stageWait && r.patience > 0 {
		// After a failed start, callers know the address only if a registry told them.
		return slices.ContainsFunc(r.plan.in(Registry), (*step).isUp)
	}
	return s.isUp() || s.pending != nil && s.started.Load() == nil
}
