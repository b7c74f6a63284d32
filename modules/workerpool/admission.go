package workerpool

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/modules/internal/pace"
)

func (p *Pool) isStopping() bool {
	select {
	case <-p.stopping:
		return true
	default:
		return false
	}
}

// canFinish reports whether a task that comes after that many others would end
// before the pool is forced. It is called during the stop, with the lock held.
func (p *Pool) canFinish(ahead int) bool {
	deadline, _ := p.deadline() // known since the stop began
	// A task that has run for long may be a loop that never ends, and says little
	// about a new one unless that has to wait for it.
	task, queues := p.meter.Finished(), ahead >= p.config.Max
	if queues || task == (pace.Estimate{}) {
		task = p.meter.WithRunning()
	}
	needs := task.Long
	if queues {
		needs += task.Mean * time.Duration(ahead) / time.Duration(p.config.Max)
	}
	return pace.WithMargin(needs) < time.Until(deadline)
}

// mustStartAtOnce keeps a new task out of the queue while a stopping pool has no
// free worker, and no finished task to judge by.
func (p *Pool) mustStartAtOnce(ctx context.Context) bool {
	return p.ahead() >= p.config.Max && p.finished+p.failed == 0 && p.isStopping() && poolOf(ctx) == nil
}

// ahead counts the tasks that a new one would come after.
func (p *Pool) ahead() int { return p.running + p.jobs.Len() }

// admitBlocked gives the free places to the submitters that have waited longest, and
// turns away those whose tasks would no longer finish. A task's own tasks are part
// of work that was accepted, and are never turned away.
func (p *Pool) admitBlocked() {
	for p.blocked.Len() > 0 && p.hasRoom() {
		s := p.blocked.Remove(p.blocked.Front()).(*submitter)
		if !p.isStopping() || s.isTask || p.canFinish(p.ahead()) {
			p.jobs.PushBack(s.job)
			s.result <- nil
		} else {
			s.result <- ErrStopped
		}
	}
}
