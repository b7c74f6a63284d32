package drill

import (
	"context"
	"time"
)

// A clock counts from a drill's start.
type clock struct{ began time.Time }

func (c clock) at(t time.Time) time.Duration { return t.Sub(c.began) }
func (c clock) now() time.Duration           { return time.Since(c.began) }

// pace calls send rate times a second until ctx ends, with the count so far and
// the time that the call was due. The schedule is fixed: late calls are made up
// for, so a slow service gets no less load.
func pace(ctx context.Context, rate float64, send func(n int, due time.Time)) {
	began := time.Now()
	for n := 0; ; n++ {
		due := began.Add(time.Duration(float64(n) / rate * float64(time.Second)))
		if !sleep(ctx, time.Until(due)) {
			return
		}
		send(n, due)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// await polls cond, and reports false if ctx ended, or limit passed, first.
func await(ctx context.Context, limit time.Duration, cond func() bool) bool {
	for deadline := time.Now().Add(limit); !cond(); {
		if time.Now().After(deadline) || !sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}
