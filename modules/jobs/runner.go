package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
)

type runner struct {
	job    func(context.Context) error
	cfg    Config
	store  claim.Store // nil if every replica runs the job
	next   schedule
	log    *slog.Logger
	ctx    context.Context // of every run; cancelled only by force
	cancel context.CancelFunc

	looping sync.WaitGroup
	err     error // of a run that ended during the stop; read once looping is done

	running, finished, failed, abandoned atomic.Int64
	lost, took, succeeded                atomic.Int64
}

func newRunner(job func(context.Context) error, cfg Config, next schedule, stopping <-chan struct{}, log *slog.Logger) *runner {
	r := &runner{job: job, cfg: cfg, next: next, log: log}
	r.ctx, r.cancel = context.WithCancel(lifecycle.WithStopping(context.Background(), stopping))
	return r
}

func (r *runner) start() { r.looping.Go(r.loop) }

func (r *runner) loop() {
	due, atStart := time.Now(), r.cfg.AtStart
	if !atStart {
		due = r.next(due, due)
	}
	for ; !due.IsZero(); due, atStart = r.next(due, time.Now()), false {
		select {
		case <-time.After(time.Until(due)):
		case <-lifecycle.Stopping(r.ctx):
		}
		if r.stopping() {
			return
		}
		if !atStart && r.store != nil && time.Since(due) > r.cfg.ClaimTimeout { // the process was frozen, and the others have gone on
			continue
		}
		if err := r.runIfOurs(due, atStart); err != nil {
			r.log.Error("job failed", "error", err)
			if r.stopping() { // it may not have saved its place
				r.err = err
			}
		}
	}
}

// runIfOurs runs what it has claimed even if the stop has begun meanwhile, since no other replica will.
func (r *runner) runIfOurs(due time.Time, atStart bool) error {
	ctx := context.WithValue(r.ctx, dueKey{}, due)
	if r.store == nil {
		return r.run(ctx)
	}
	held := r.claim(ctx, due, atStart)
	if held == nil {
		return nil
	}
	err := r.run(held)
	if held.Err() != nil && errors.Is(context.Cause(held), ErrClaimLost) {
		r.lost.Add(1)
		r.log.Error("job lost its claim while it ran", "due", due)
	}
	if err := held.Release(); err != nil {
		r.log.Warn("job's claim not released; it lapses by itself", "error", err)
	}
	return err
}

func (r *runner) stopping() bool {
	select {
	case <-lifecycle.Stopping(r.ctx):
		return true
	default:
		return false
	}
}

func (r *runner) run(ctx context.Context) (err error) {
	r.running.Store(1)
	began := time.Now()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			r.log.Error("job panicked", "panic", p, "stack", string(debug.Stack()))
		}
		r.running.Store(0)
		r.took.Add(int64(time.Since(began)))
		switch {
		case r.ctx.Err() != nil: // it was counted as abandoned
		case err != nil:
			r.failed.Add(1)
		default:
			r.finished.Add(1)
			r.succeeded.Store(time.Now().Unix())
		}
	}()
	return r.job(ctx)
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
