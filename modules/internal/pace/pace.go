// Package pace measures how long requests or tasks take, so that a stopping
// service takes on only what it can finish.
package pace

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// remembered is how many of the latest durations count.
	remembered = 256
	// While all of those are quick, only one piece of work in thinning is timed.
	quick    = 10 * time.Millisecond
	thinning = 64
	// latest is how many durations show a change of pace before the rest do.
	latest = 16
	// outliers is how many durations it takes for the longest one to be left out.
	outliers = 50
)

// A Meter holds the durations of one step's work. The zero value is ready, and
// safe for concurrent use.
type Meter struct {
	thin atomic.Bool // all that it remembers is quick
	_    [64]byte    // It is read all the time, so it keeps away from what is written.

	mu      sync.Mutex
	ring    [remembered]time.Duration
	count   int // of all durations so far
	streak  int // of quick ones, up to the latest
	running map[*Lap]struct{}
}

// A Lap is the context of one piece of work that is being timed.
type Lap struct {
	context.Context
	meter *Meter
	began time.Time
	heeds atomic.Bool
}

// Begin returns nil if this piece of work is not to be timed. Otherwise the
// work gets the lap as its context, and the caller must call End.
//
// turn counts the caller's work. A count that all cores shared would cost more than the rest.
func (m *Meter) Begin(ctx context.Context, turn uint32) *Lap {
	if turn%thinning != 0 && m.thin.Load() {
		return nil
	}
	return m.begin(ctx)
}

func (m *Meter) begin(ctx context.Context) *Lap {
	lap := &Lap{Context: ctx, meter: m, began: time.Now()}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		m.running = map[*Lap]struct{}{}
	}
	m.running[lap] = struct{}{}
	return lap
}

// Value notices a call of lifecycle.Stopping. Work that heeds the stop, such as
// a stream, ends when it is told to, so its length says nothing about a drain.
func (l *Lap) Value(key any) any {
	v := l.Context.Value(key)
	if _, isStopping := v.(<-chan struct{}); isStopping {
		l.heeds.Store(true)
	}
	return v
}

// End notes how long the work took.
func (l *Lap) End() {
	m, took := l.meter, time.Since(l.began)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, l)
	if l.heeds.Load() {
		return
	}
	m.ring[m.count%remembered] = took
	m.count++
	m.streak++
	if took > quick {
		m.streak = 0
	}
	if thin := m.streak >= remembered; thin != m.thin.Load() {
		m.thin.Store(thin)
	}
}

// An Estimate is zero while nothing is known.
type Estimate struct {
	// Mean is what many pieces of work take on average.
	Mean time.Duration
	// Long is what one may take: all but one in fifty were quicker.
	Long time.Duration
}

// Finished estimates from the work that has ended.
func (m *Meter) Finished() Estimate {
	m.mu.Lock()
	defer m.mu.Unlock()
	return estimate(m.finished())
}

// WithRunning also counts work that has already run for longer than Finished
// allows for, which is all there is to go by until the first of it ends.
func (m *Meter) WithRunning() Estimate {
	m.mu.Lock()
	defer m.mu.Unlock()
	durations := m.finished()
	usual, now := estimate(durations).Long, time.Now()
	for lap := range m.running {
		if age := now.Sub(lap.began); age > usual && !lap.heeds.Load() {
			durations = append(durations, age)
		}
	}
	return estimate(durations)
}

// finished returns the durations, oldest first.
func (m *Meter) finished() []time.Duration {
	if m.count <= remembered {
		return slices.Clone(m.ring[:m.count])
	}
	return slices.Concat(m.ring[m.count%remembered:], m.ring[:m.count%remembered])
}

func estimate(durations []time.Duration) Estimate {
	n := len(durations)
	if n == 0 {
		return Estimate{}
	}
	long := slices.Sorted(slices.Values(durations))[n-1-n/outliers]
	mean := func(of []time.Duration) (sum time.Duration) {
		for _, d := range of {
			sum += min(d, long)
		}
		return sum / time.Duration(len(of))
	}
	return Estimate{Mean: max(mean(durations), mean(durations[max(n-latest, 0):])), Long: long}
}

// Takes is for lifecycle.Hook.
func (m *Meter) Takes() time.Duration { return WithMargin(m.Finished().Long) }

// WithMargin adds a fifth to an estimated time, since work varies.
func WithMargin(d time.Duration) time.Duration { return d + d/5 }
