package zookeeper

import (
	"context"
	"log/slog"

	"github.com/go-zookeeper/zk"

	"github.com/lastcall/lastcall/modules/internal/loop"
)

// A watchFunc has the task run again when a watch fires, after it has called
// fired, if that is not nil.
type watchFunc func(event <-chan zk.Event, fired func())

// A task brings something up to date, and says what to watch.
type task func(*session, watchFunc) error

// A keeper runs a task whenever one of its watches fires, and on each new session.
type keeper struct {
	cfg  Config
	task task
	log  *slog.Logger

	session *session
	due     chan struct{}
	end     func()
}

// keep returns once the task has succeeded for the first time.
func keep(ctx context.Context, cfg Config, log *slog.Logger, t task) (k *keeper, err error) {
	k = &keeper{cfg: cfg, task: t, log: log, due: make(chan struct{}, 1)}
	if k.session, err = connect(ctx, cfg, k.run); err != nil {
		return nil, err
	}
	k.end = loop.Background(ctx, k.loop)
	return k, nil
}

// stop runs the task no more, and hands over the latest session.
func (k *keeper) stop() *session {
	k.end()
	return k.session
}

func (k *keeper) run(s *session) error {
	return k.task(s, func(event <-chan zk.Event, fired func()) {
		go func() {
			select {
			case <-s.usable.Done():
				return
			case <-event:
			}
			if fired != nil {
				fired()
			}
			select {
			case k.due <- struct{}{}:
			default:
			}
		}()
	})
}

func (k *keeper) loop(ctx context.Context) {
	failed := func(err error) { k.log.Warn("ZooKeeper is not available; retrying", "error", err) }
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.due:
		case <-k.session.usable.Done():
		}
		if k.attempt(ctx) != nil && !loop.Retry(ctx, func() error { return k.attempt(ctx) }, failed) {
			return
		}
	}
}

func (k *keeper) attempt(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s := k.session; s.usable.Err() == nil {
		return s.do(ctx, func() error { return k.run(s) })
	}
	k.session.cutOff()
	s, err := connect(ctx, k.cfg, k.run)
	if err == nil {
		k.session = s
	}
	return err
}
