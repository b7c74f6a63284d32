package orders

import (
	"context"
	"time"
)

// Work is what has to be done before an order counts as completed. A graceful
// stop waits for it; ctx is cancelled only when the stop runs out of time.
// After a crash it may run again for the same order, so make it safe to repeat.
type Work func(ctx context.Context, o Order) error

// newWork only takes time. Put the real work here.
func newWork(cfg Config) Work {
	return func(ctx context.Context, _ Order) error {
		select {
		case <-time.After(cfg.WorkTime):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
