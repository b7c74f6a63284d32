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
			p.finish()
		}
		p.workers--
		p.wake()
		p.mu.Unlock()
	}()
	for {
		for p.waking = false; p.jobs.Len() > 0; p.finish() {
			j := p.jobs.PopFront()
			p.running++
			p.wake()
			p.mu.Unlock()
			inTask = true
			p.run(j)
			inTask = false
			p.mu.Lock()
		}
		if p.state != open || p.workers > p.config.Core {
			return
		}
		p.idle++
		p.ready.Wait()
	}
}

// finish gives a task's place to the submitter that has waited longest.
func (p *Pool) finish() {
	p.running--
	if p.blocked.Len() > 0 {
		s := p.blocked.Remove(p.blocked.Front()).(*submitter)
		p.jobs.PushBack(s.job)
		s.result <- nil
	}
	p.ended(true)
}

func (p *Pool) run(j job) {
	if j.sponsor != nil {
		defer j.sponsor.release(true)
		if j.ctx.Err() != nil { // its sponsor was forced, and has counted it as abandoned
			return
		}
	}
	defer func() {
		if v := recover(); v != nil {
			p.log.ErrorContext(j.ctx, "task panicked", "panic", v, "stack", string(debug.Stack()))
		}
	}()
	if err := j.task(j.ctx); err != nil {
		p.log.ErrorContext(j.ctx, "task failed", "error", err)
	}
}
