package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

type runner struct {
	job     func(context.Context) error
	atStart bool
	next    schedule
	log     *slog.Logger
	ctx     context.Context // of every run; cancelled only by force
	cancel  context.CancelFunc

	looping sync.WaitGroup
	err     error // of a run that ended during the stop; read once looping is done

	running, finished, failed, abandoned atomic.Int64
}

func newRunner(job func(context.Context) error, cfg Config, next schedule, stopping <-chan struct{}, log *slog.Logger) *runner {
	r := &runner{job: job, atStart: cfg.AtStart, next: next, log: log}
	r.ctx, r.cancel = context.WithCancel(lifecycle.WithStopping(context.Background(), stopping))
	return r
}

func (r *runner) start(context.Context) error {
	r.looping.Go(r.loop)
	return nil
}

func (r *runner) loop() {
	due := time.Now()
	if !r.atStart {
		due = r.next(due, due)
	}
	for ; !due.IsZero(); due = r.next(due, time.Now()) {
		select {
		case <-time.After(time.Until(due)):
		case <-lifecycle.Stopping(r.ctx):
		}
		if r.stopping() {
			return
		}
		if err := r.run(); err != nil {
			r.log.Error("job failed", "error", err)
			if r.stopping() { // it may not have saved its place
				r.err = err
			}
		}
	}
}

func (r *runner) stopping() bool {
	select {
	case <-lifecycle.Stopping(r.ctx):
		return true
	default:
		return false
	}
}

func (r *runner) run() (err error) {
	r.running.Store(1)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			r.log.Error("job panicked", "panic", p, "stack", string(debug.Stack()))
		}
		r.running.Store(0)
		switch {
		case r.ctx.Err() != nil: // it was counted as abandoned
		case err != nil:
			r.failed.Add(1)
		default:
			r.finished.Add(1)
		}
	}()
	return r.job(r.ctx)
}

func (r *runner) stop(context.Context) error {
	defer r.cancel()
	r.looping.Wait()
	return r.err
}

func (r *runner) force() {
	r.abandoned.Store(r.running.Load())
	r.cancel()
}

func (r *runner) work() lifecycle.Work {
	return lifecycle.Work{Running: r.running.Load(), Finished: r.finished.Load(), Failed: r.failed.Load(), Abandoned: r.abandoned.Load()}
}
