package kafka

import (
	"context"
	"time"
)

// sleep pauses for d, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A throttle keeps an outage from flooding the log. It is for one goroutine.
type throttle struct{ last time.Time }

func (t *throttle) allow() bool {
	if time.Since(t.last) < 5*time.Second {
		return false
	}
	t.last = time.Now()
	return true
}
