package workerpool

import (
	"context"
	"fmt"
)

func (p *Pool) start(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = open
	return nil
}

// stop returns when no task is left. After force, that is when the running ones
// have returned.
func (p *Pool) stop(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = max(p.state, draining)
	p.idle = 0
	p.ready.Broadcast()
	for p.unfinished() > 0 {
		p.settled.Wait()
	}
	if p.state == forced {
		return fmt.Errorf("tasks cancelled or dropped: %d", p.abandoned)
	}
	p.state = drained
	return nil
}

func (p *Pool) force() {
	defer p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == drained {
		return
	}
	p.state, p.abandoned = forced, int64(p.unfinished())
	p.jobs.Clear()
	for p.blocked.Len() > 0 {
		p.blocked.Remove(p.blocked.Front()).(*submitter).result <- ErrStopped
	}
	p.settled.Signal()
}

func (p *Pool) unfinished() int { return p.running + p.elsewhere + p.jobs.Len() }

// sponsor makes the stop wait for a task that one of ours gives to a pool that
// has already drained. Pools thus need no order among themselves.
func (p *Pool) sponsor() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state > draining {
		return false
	}
	p.elsewhere++
	return true
}

// release ends the wait for a task that is not on one of our workers.
func (p *Pool) release(result outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.elsewhere--
	p.ended(result)
}

func (p *Pool) ended(result outcome) {
	switch {
	case p.state == forced: // the task was counted as abandoned
	case result == finished:
		p.finished++
	case result == failed:
		p.failed++
	}
	if p.state != open {
		p.settled.Signal()
	}
}
