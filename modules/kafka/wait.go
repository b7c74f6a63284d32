package kafka

import (
	"context"
	"sync/atomic"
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

// A throttle keeps an outage from flooding the log. It is safe for concurrent use.
type throttle struct{ last atomic.Pointer[time.Time] }

func (t *throttle) allow() bool {
	last := t.last.Load()
	return (last == nil || time.Since(*last) >= 5*time.Second) && t.last.CompareAndSwap(last, new(time.Now()))
}

// notify leaves a token in c, which has room for one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
