// Package callers remembers who calls a service and how often, and judges from
// that who has left once the service is withdrawn.
//
// It reads no clock. Every time is a duration since the service was built.
package callers

import (
	"maps"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Memory is how long a silent caller is remembered.
	Memory = 15 * time.Minute
	// Capacity is the most callers that a table holds.
	Capacity = 4096
	// maxClient is how many bytes of a client's name are kept.
	maxClient = 200
	// resolution is how close together calls count as one, which spares most
	// requests of a busy caller the lock.
	resolution = 10 * time.Millisecond
	// sweepInterval keeps a table that stays full from being searched on every call.
	sweepInterval = time.Minute
)

// An ID tells one caller from another.
type ID struct {
	Addr      netip.Addr
	Client    string
	FailsOver bool
	Held      bool
}

// A Table holds a service's callers. The zero value is empty, and safe for
// concurrent use.
type Table struct {
	mu    sync.RWMutex
	known map[ID]*entry
	swept time.Duration
	// others stands for every caller that found the table full. It is nil until one has.
	others *entry
}

type entry struct {
	latest   atomic.Int64 // the time of the latest call
	nextNote atomic.Int64 // calls before this time are one with rhythm.last

	mu sync.Mutex
	rhythm
}

func newEntry(now time.Duration) *entry {
	e := &entry{rhythm: rhythm{first: now, last: now, turned: now}}
	e.nextNote.Store(int64(now + resolution))
	return e
}

// Note records a call.
func (t *Table) Note(id ID, now time.Duration) {
	id.Client = id.Client[:min(len(id.Client), maxClient)]
	t.mu.RLock()
	e := t.known[id]
	if e == nil && len(t.known) == Capacity && now-t.swept < sweepInterval {
		e = t.others
	}
	if e != nil {
		e.note(now) // under the lock, so that a sweep cannot drop the entry meanwhile
	}
	t.mu.RUnlock()
	if e == nil {
		t.add(id, now)
	}
}

func (t *Table) add(id ID, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now-t.swept >= sweepInterval {
		t.swept = now
		maps.DeleteFunc(t.known, func(_ ID, e *entry) bool { return now-e.read().last > Memory })
	}
	switch {
	case t.known[id] != nil:
		t.known[id].note(now)
	case len(t.known) < Capacity:
		if t.known == nil {
			t.known = map[ID]*entry{}
		}
		id.Client = strings.Clone(id.Client) // or it would keep a whole header alive
		t.known[id] = newEntry(now)
	case t.others != nil:
		t.others.note(now)
	default:
		t.others = newEntry(now)
	}
}

func (e *entry) note(now time.Duration) {
	e.latest.Store(int64(now))
	if int64(now) < e.nextNote.Load() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if now >= e.last+resolution {
		e.nextNote.Store(int64(now + resolution))
		e.add(now)
	}
}

func (e *entry) read() rhythm {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.rhythm
	r.last = max(r.last, time.Duration(e.latest.Load()))
	return r
}
