package kafka

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

// failures are those of one message, with its present owner.
type failures struct {
	attempts    int
	since       time.Time
	strikes     int
	firstStrike time.Time
	struck      bool // the latest failure was a strike

	first           int64 // its place among the messages that have failed
	successesBefore int64 // at its first failure
	countedAt       int64 // the successes at its latest failure
}

// evidence tells a bad message from an outage, by how a consumer's other messages
// fare. It is safe for concurrent use, and takes no lock until one has failed.
//
// A failure is a strike against the message if all of these hold:
//   - another has got through, from start to end, since it first failed;
//   - as many have succeeded since then as are failing now, which a lucky call in an outage does not achieve;
//   - most of the latest messages succeeded at their first attempt.
type evidence struct {
	everFailed atomic.Int64 // how many messages have

	mu sync.Mutex
	// proven is what everFailed was when the latest-begun success began.
	proven     int64
	successes  int64
	failingNow int64 // messages that have failed since the latest success
	firstTries uint8 // a bit for each of the latest eight, set if it failed
}

// A moment is the evidence at the start of an attempt.
type moment struct{ everFailed int64 }

func (e *evidence) now() moment { return moment{e.everFailed.Load()} }

func (e *evidence) succeeded(f *failures, began moment) {
	if e.everFailed.Load() == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.proven, e.successes, e.failingNow = max(e.proven, began.everFailed), e.successes+1, 0
	if f.attempts == 0 {
		e.firstTries <<= 1
	}
}

func (e *evidence) failed(f *failures) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f.attempts++
	if f.attempts == 1 {
		f.since, f.first, f.successesBefore = time.Now(), e.everFailed.Add(1), e.successes
		e.firstTries = e.firstTries<<1 | 1
	}
	if f.attempts == 1 || f.countedAt != e.successes {
		f.countedAt = e.successes
		e.failingNow++
	}
	f.struck = e.proven >= f.first && e.successes-f.successesBefore >= e.failingNow && bits.OnesCount8(e.firstTries) < 4
	if !f.struck {
		f.strikes = 0
		return
	}
	if f.strikes == 0 {
		f.firstStrike = time.Now()
	}
	f.strikes++
}

// setAside notes that a message fails no more.
func (e *evidence) setAside(f *failures) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.countedAt == e.successes {
		e.failingNow--
	}
}
