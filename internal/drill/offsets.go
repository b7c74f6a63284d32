package drill

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// A position says how far a partition has been written, and consumed.
type position struct{ committed, end int64 }

// offsets watches the consumers from outside, through what they commit. It is
// safe for concurrent use.
type offsets struct {
	read       func() (map[partition]position, error)
	restarting *atomic.Bool

	mu      sync.Mutex
	now     map[partition]position
	waiting map[partition]time.Time // since when it has had messages, and no commit
	longest map[bool]Pause          // by whether the restarts had begun
}

func newOffsets(read func() (map[partition]position, error), restarting *atomic.Bool) *offsets {
	return &offsets{read: read, restarting: restarting, waiting: map[partition]time.Time{}, longest: map[bool]Pause{}}
}

// follow looks until ctx ends. A look that fails is made up for by the next.
func (o *offsets) follow(ctx context.Context) {
	for sleep(ctx, 100*time.Millisecond) {
		if positions, err := o.read(); err == nil {
			o.note(positions)
		}
	}
}

func (o *offsets) note(positions map[partition]position) {
	o.mu.Lock()
	defer o.mu.Unlock()
	restarting := o.restarting.Load()
	for p, now := range positions {
		since, waited := o.waiting[p]
		if pause := time.Since(since); waited && pause > o.longest[restarting].Duration {
			o.longest[restarting] = Pause{p.String(), pause}
		}
		switch {
		case now.committed >= now.end:
			delete(o.waiting, p)
		case !waited || now.committed > o.now[p].committed:
			o.waiting[p] = time.Now()
		}
	}
	o.now = positions
}

// catchUp waits until all that has been written by now is committed. It gives up
// and reports false once a partition has committed nothing for patience.
func (o *offsets) catchUp(ctx context.Context, patience time.Duration) bool {
	var goal map[partition]position
	if !await(ctx, patience, func() bool {
		goal, _ = o.read() // nil after an error
		return goal != nil
	}) {
		return false
	}
	behind := maps.Clone(goal)
	moved := map[partition]time.Time{}
	for ctx.Err() == nil {
		o.mu.Lock()
		now := o.now
		o.mu.Unlock()
		for p, last := range behind {
			switch {
			case max(now[p].committed, last.committed) >= goal[p].end:
				delete(behind, p)
			case moved[p].IsZero() || now[p].committed > last.committed:
				behind[p], moved[p] = now[p], time.Now()
			case time.Since(moved[p]) > patience:
				return false
			}
		}
		if len(behind) == 0 {
			return true
		}
		sleep(ctx, 20*time.Millisecond)
	}
	return false
}

// pauses returns the longest before the first restart, and after it.
func (o *offsets) pauses() (steady, restarting Pause) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.longest[false], o.longest[true]
}
