package workerpool

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/pace"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// Errors from [Pool.Submit]. The task has not run, and will not.
var (
	ErrFull    = errors.New("workerpool: the pool is full")
	ErrStopped = errors.New("workerpool: the pool is stopping")

	errNotStarted = errors.New("workerpool: the pool has not started; submit from an OnStart hook or later")
)

type state int

const (
	unstarted state = iota
	open
	draining // its step is running: it takes tasks only from tasks
	drained  // its step is over: it takes tasks only from those of other pools
	forced
)

// A Pool runs tasks. It is safe for concurrent use.
type Pool struct {
	config Config
	step   string
	tracer tracing.Tracer // nil without telemetry
	log    *slog.Logger
	ctx    context.Context // under every task's; cancelled only by force
	cancel context.CancelFunc

	stopping <-chan struct{}          // closed at the signal
	deadline func() (time.Time, bool) // from then on, when the pool will be forced
	meter    pace.Meter
	heldBy   map[*Pool]int // how many of its tasks each full pool holds up; guarded by waits

	mu      sync.Mutex // guards the rest
	state   state
	jobs    deque.Deque[job]
	blocked list.List // of *submitter, first come first
	ready   sync.Cond // idle workers wait on it
	settled sync.Cond // the stop waits on it

	workers, idle int
	waking        bool   // a worker is on its way to the queue
	turn          uint32 // how many tasks the workers have begun
	running       int    // tasks on workers
	elsewhere     int    // tasks that the stop waits for, in their callers or in a drained pool

	finished, failed, abandoned int64
}

type job struct {
	ctx     context.Context
	task    func(context.Context) error
	sponsor *Pool // waits for the job, if its own pool has drained
}

// A submitter is a call of Submit that waits for room.
type submitter struct {
	job
	isTask bool
	result chan error
}

func newPool(cfg Config, log *slog.Logger, stopping <-chan struct{}, deadline func() (time.Time, bool)) *Pool {
	p := &Pool{config: cfg, log: log, stopping: stopping, deadline: deadline, heldBy: map[*Pool]int{}}
	p.jobs.SetBaseCap(min(cfg.Max, 512) + min(cfg.Queue, 512)) // or it would shrink and grow with each burst
	p.ready.L, p.settled.L = &p.mu, &p.mu
	p.ctx, p.cancel = context.WithCancel(lifecycle.WithStopping(context.WithValue(context.Background(), poolKey{}, p), stopping))
	return p
}

// Submit runs task once, or returns an error and never runs it. The one
// exception is a stop that runs out of time, which drops queued tasks and
// counts them in its report. An error or a panic in task is logged and
// counted, and makes the stop unclean if it comes during one.
//
// ctx limits only the wait for room. The task's context has its values, but
// stays live until the pool is forced; [lifecycle.Stopping] of it is closed when
// the service begins to stop.
//
// From the signal on, it returns [ErrStopped] for a task that would not finish
// in time, judged from how long tasks have taken, and once the pool's turn has
// come, for any. Neither applies if ctx is, or derives from, that of a task in
// any pool. A task that would block on its own pool, or on one whose tasks are
// blocked on its own, runs the new one itself.
func (p *Pool) Submit(ctx context.Context, task func(context.Context) error) error {
	if task == nil {
		return errors.New("workerpool: the task is nil")
	}
	if p.tracer != nil && p.tracer.Within(ctx) {
		task = p.traced(task)
	}
	j := job{ctx: p.contextFor(ctx), task: task}
	p.mu.Lock()
	if p.state == open && !p.isStopping() {
		return p.admit(ctx, j)
	}
	state, from := p.state, poolOf(ctx)
	if state == open && (from != nil || p.canFinish(p.ahead()+p.blocked.Len())) || state == draining && from != nil {
		return p.admit(ctx, j)
	}
	p.mu.Unlock()
	switch {
	case state == unstarted:
		return errNotStarted
	case state != drained || from == nil || !from.sponsor():
		return ErrStopped
	}
	j.ctx, j.sponsor = from.contextFor(ctx), from
	p.mu.Lock()
	err := p.admit(ctx, j)
	if err != nil {
		from.release(notRun)
	}
	return err
}

// admit is called with the lock held, and releases it.
func (p *Pool) admit(ctx context.Context, j job) error {
	if p.hasRoom() && !p.mustStartAtOnce(ctx) {
		p.jobs.PushBack(j)
		p.wake()
		p.mu.Unlock()
		return nil
	}
	return p.admitWhenFull(ctx, j)
}

// admitWhenFull is apart from admit, whose few lines would pay for these defers.
func (p *Pool) admitWhenFull(ctx context.Context, j job) error {
	if p.config.WhenFull == Reject {
		p.mu.Unlock()
		return ErrFull
	}
	from := poolOf(ctx)
	cycle, release := from.holdUp(p)
	defer release()
	if cycle || p.config.WhenFull == Caller {
		p.elsewhere++
		p.mu.Unlock()
		result := failed // if the task ends this goroutine
		defer func() { p.release(result) }()
		result = p.run(j, 0)
		return nil
	}
	s := &submitter{j, from != nil, make(chan error, 1)}
	place := p.blocked.PushBack(s)
	p.mu.Unlock()
	select {
	case err := <-s.result:
		return err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(s.result) > 0 {
		return <-s.result
	}
	p.blocked.Remove(place)
	return ctx.Err()
}

func (p *Pool) hasRoom() bool {
	return p.running+p.jobs.Len()-p.config.Max < p.config.Queue
}

func (p *Pool) work() lifecycle.Work {
	p.mu.Lock()
	defer p.mu.Unlock()
	return lifecycle.Work{
		Running: int64(p.running + p.elsewhere), Queued: int64(p.jobs.Len()),
		Finished: p.finished, Failed: p.failed, Abandoned: p.abandoned,
	}
}
