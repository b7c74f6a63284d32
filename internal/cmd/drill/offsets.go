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

// resume waits until each partition that has messages waiting commits again. To
// wait for more would stretch a drill without end if the consumers fall behind.
func (o *offsets) resume(ctx context.Context, patience time.Duration) bool {
	return o.reach(ctx, patience, func(p position) int64 { return min(p.committed+1, p.end) })
}

// catchUp waits until all that has been written by now is committed.
func (o *offsets) catchUp(ctx context.Context, patience time.Duration) bool {
	return o.reach(ctx, patience, func(p position) int64 { return p.end })
}

// reach waits for each partition to commit the goal that its present position
// gives. It reports false once one that has not stands still for patience.
func (o *offsets) reach(ctx context.Context, patience time.Duration, goal func(position) int64) bool {
	var from map[partition]position
	if !await(ctx, patience, func() bool {
		from, _ = o.read() // nil after an error
		return from != nil
	}) {
		return false
	}
	behind := maps.Clone(from)
	moved := map[partition]time.Time{}
	for len(behind) > 0 && sleep(ctx, 20*time.Millisecond) {
		o.mu.Lock()
		now := o.now
		o.mu.Unlock()
		for p, last := range behind {
			switch {
			case max(now[p].committed, last.committed) >= goal(from[p]):
				delete(behind, p)
			case now[p].committed > last.committed:
				behind[p], moved[p] = now[p], time.Now()
			case moved[p].IsZero():
				moved[p] = time.Now()
			case time.Since(moved[p]) > patience:
				return false
			}
		}
	}
	return len(behind) == 0
}

// pauses returns the longest before the first restart, and after it.
func (o *offsets) pauses() (steady, restarting Pause) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.longest[false], o.longest[true]
}
