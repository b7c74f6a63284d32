package workerpool

import "runtime/debug"

// wake sends one worker to the queue, with the lock held. That worker wakes the
// next if tasks remain, so a burst of short tasks costs few switches.
func (p *Pool) wake() {
	switch {
	case p.waking || p.jobs.Len() == 0:
	case p.idle > 0:
		p.idle--
		p.waking = true
		p.ready.Signal()
	case p.workers < p.config.Max:
		p.workers++
		p.waking = true
		go p.worker()
	}
}

func (p *Pool) worker() {
	inTask := false
	p.mu.Lock()
	defer func() {
		if inTask { // it called runtime.Goexit
			p.mu.Lock()
			p.finish(failed)
		}
		p.workers--
		p.wake()
		p.mu.Unlock()
	}()
	for {
		p.waking = false
		for p.jobs.Len() > 0 {
			j := p.jobs.PopFront()
			p.running++
			p.turn++
			turn := p.turn
			p.wake()
			p.mu.Unlock()
			inTask = true
			result := p.run(j, turn)
			inTask = false
			p.mu.Lock()
			p.finish(result)
		}
		if p.state != open || p.workers > p.config.Core {
			return
		}
		p.idle++
		p.ready.Wait()
	}
}

func (p *Pool) finish(result outcome) {
	p.running--
	p.admitBlocked()
	p.ended(result)
}

// An outcome is how a task ended.
type outcome int

const (
	failed outcome = iota // by an error, a panic or runtime.Goexit
	finished
	notRun
)

func (p *Pool) run(j job, turn uint32) (result outcome) {
	if j.sponsor != nil {
		defer func() { j.sponsor.release(result) }()
		if j.ctx.Err() != nil { // its sponsor was forced, and has counted it as abandoned
			return notRun
		}
	}
	defer func() {
		if v := recover(); v != nil {
			p.log.ErrorContext(j.ctx, "task panicked", "panic", v, "stack", string(debug.Stack()))
		}
	}()
	ctx := j.ctx
	if lap := p.meter.Begin(ctx, turn); lap != nil {
		defer lap.End()
		ctx = lap
	}
	if err := j.task(ctx); err != nil {
		p.log.ErrorContext(j.ctx, "task failed", "error", err)
		return failed
	}
	return finished
}
