package probe

import (
	"context"
	"time"
)

// Until polls cond, for state that a library announces no change of. It
// reports whether cond held before ctx ended, and asks at least once.
func Until(ctx context.Context, cond func() bool) bool {
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for !cond() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
