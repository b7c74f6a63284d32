package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
)

const (
	// During a drain a failed message is retried after drainPause, until its
	// attempts and pauses would add up to more than drainRetries. That covers
	// a passing failure, and keeps a lasting one from holding up the stop.
	drainPause   = 100 * time.Millisecond
	drainRetries = 500 * time.Millisecond
)

// A delivery is one message on its way through a partition's window.
type delivery struct {
	msg      *sarama.ConsumerMessage
	offset   int64     // a copy, like key: the handler may change msg
	key      string    // empty if the message need not keep its order
	follower *delivery // the next with the same key
	running  bool
	done     bool

	failures int           // of the handler, before the drain
	attempts int           // that failed, for any reason
	err      error         // the latest failure
	cause    error         // the handler's latest failure
	took     time.Duration // by the latest attempt
	spent    time.Duration // of drainRetries
	retry    *time.Timer   // while it waits for the next attempt
}

// A partition schedules one partition's messages for one session.
//
// Its window runs from the oldest unfinished message to the newest admitted.
// A message is ready when the one before it with its key is done. Only the
// offset at the window's start is ever committed, so a drain has to finish
// everything up to the highest offset that has started, or a successor would
// repeat it. What lies above is untouched, and left to the successor.
type partition struct {
	s       *session
	topic   string
	id      int32
	found   int64         // the committed offset at the join; negative if none
	wake    chan struct{} // tells dispatch that a message is ready, or that there is room
	drained chan struct{} // closed when a drain has nothing left to wait for

	refusedSince time.Time // by the pool; only dispatch uses it

	mu         sync.Mutex // guards all below, and the deliveries
	ring       []delivery // holds the window
	head, size int
	lastOfKey  map[string]*delivery
	ready      []*delivery // by offset
	running    int64
	finished   int64
	lowest     int64 // the first offset admitted
	highest    int64 // the highest offset started
	limit      int64 // the highest offset that may start
	draining   bool
	quiet      bool  // drained is closed
	next       int64 // everything below it is done
	committed  int64
}

func newPartition(s *session, topic string, id int32) *partition {
	window := 1
	if s.sub.Pool != nil {
		window = s.cfg.Buffer
	}
	return &partition{
		s: s, topic: topic, id: id,
		wake: make(chan struct{}, 1), drained: make(chan struct{}),
		ring: make([]delivery, window), lastOfKey: map[string]*delivery{},
		lowest: -1, highest: -1, limit: math.MaxInt64,
	}
}

// at returns the window's ith delivery.
func (p *partition) at(i int) *delivery {
	if i += p.head; i >= len(p.ring) {
		i -= len(p.ring)
	}
	return &p.ring[i]
}

// take admits msg, unless it is nil, and returns the lowest ready delivery, if
// any, and whether the window has room for another message.
func (p *partition) take(msg *sarama.ConsumerMessage) (d *delivery, room bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if msg != nil && !p.draining {
		p.admit(msg)
	}
	if len(p.ready) > 0 && p.ready[0].offset <= p.limit {
		d = p.ready[0]
		p.ready = slices.Delete(p.ready, 0, 1)
	}
	return d, !p.draining && p.size < len(p.ring)
}

func (p *partition) admit(msg *sarama.ConsumerMessage) {
	d := p.at(p.size)
	p.size++
	d.msg, d.offset = msg, msg.Offset
	if p.lowest < 0 {
		p.lowest = d.offset
	}
	if len(msg.Key) > 0 && len(p.ring) > 1 {
		d.key = string(msg.Key)
		last := p.lastOfKey[d.key]
		p.lastOfKey[d.key] = d
		if last != nil {
			last.follower = d
			return
		}
	}
	p.ready = append(p.ready, d)
}

func (p *partition) makeReady(d *delivery) {
	p.insertReady(d)
	p.signal()
}

func (p *partition) insertReady(d *delivery) {
	i, _ := slices.BinarySearchFunc(p.ready, d, func(a, b *delivery) int { return cmp.Compare(a.offset, b.offset) })
	p.ready = slices.Insert(p.ready, i, d)
}

func (p *partition) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// begin reports whether d may run now. If so, the caller owes a call of finish.
func (p *partition) begin(d *delivery) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.offset > p.limit || p.s.handlers.Err() != nil {
		return false
	}
	d.running = true
	p.running++
	p.highest = max(p.highest, d.offset)
	return true
}

// finish records how an attempt went. After a success d's slot may be reused.
func (p *partition) finish(d *delivery, took time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d.running = false
	p.running--
	if err == nil {
		p.complete(d)
	} else {
		d.err, d.took = err, took
		d.attempts++
		p.retryLater(d)
	}
	p.checkDrained()
}

func (p *partition) complete(d *delivery) {
	d.done = true
	p.finished++
	if d.follower != nil {
		p.makeReady(d.follower)
	} else if d.key != "" {
		delete(p.lastOfKey, d.key)
	}
	for p.size > 0 && p.at(0).done {
		p.next = p.at(0).offset + 1
		*p.at(0) = delivery{}
		p.size--
		if p.head++; p.head == len(p.ring) {
			p.head = 0
		}
		p.signal()
	}
}

func (p *partition) retryLater(d *delivery) {
	pause := p.s.cfg.backoff(d.attempts)
	if p.draining {
		pause = drainPause
		if d.spent += pause + d.took; d.spent > drainRetries {
			// Nothing above d can be committed now, so starting more is waste.
			p.limit = min(p.limit, d.offset-1)
			return
		}
	}
	d.retry = time.AfterFunc(pause, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		d.retry = nil
		p.makeReady(d)
	})
}

// backoff is the pause after that many failed attempts.
func (c ConsumerConfig) backoff(attempts int) time.Duration {
	return time.Duration(min(math.Ldexp(float64(c.Backoff), attempts-1), float64(c.MaxBackoff)))
}

// drain starts nothing above the highest offset that has started.
func (p *partition) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draining, p.limit = true, p.highest
	for i := range p.size {
		if d := p.at(i); d.retry != nil && d.retry.Stop() {
			d.retry = nil
			p.retryLater(d)
		}
	}
	p.checkDrained()
}

func (p *partition) checkDrained() {
	if p.draining && !p.quiet && p.running == 0 && (p.size == 0 || p.at(0).offset > p.limit) {
		p.quiet = true
		close(p.drained)
	}
}

func (p *partition) position() (next, committed int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next, p.committed
}

func (p *partition) setCommitted(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.committed = offset
}

// addWork counts as abandoned what a drain had to finish and no longer will.
func (p *partition) addWork(w *lifecycle.Work) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Running += p.running
	w.Finished += p.finished
	live := p.s.handlers.Err() == nil
	for i := range p.size {
		switch d := p.at(i); {
		case d.done || d.running:
		case live && d.offset <= p.limit:
			w.Queued++
		case d.offset <= p.highest:
			w.Abandoned++
		}
	}
}

// leftovers says what will be delivered again although a handler has seen it.
// commitErr is why the latest commit failed, if one is outstanding.
func (p *partition) leftovers(commitErr error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var reasons []string
	if p.next != p.committed {
		reasons = append(reasons, fmt.Sprintf("offset %d was not committed (%v)", p.next, commitErr))
	}
	if d := p.at(0); p.size > 0 && d.offset <= p.highest {
		if d.err != nil && !d.running {
			reasons = append(reasons, fmt.Sprintf("offset %d failed (%v)", d.offset, d.err))
		} else {
			reasons = append(reasons, fmt.Sprintf("offset %d did not finish (%v)", d.offset, context.Cause(p.s.handlers)))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	from := max(p.lowest, p.committed)
	again := fmt.Sprintf("offsets %d to %d will be delivered again", from, p.highest)
	switch {
	case p.highest < 0:
		again = "the next owner starts at the newest offset"
	case from == p.highest:
		again = fmt.Sprintf("offset %d will be delivered again", from)
	}
	return fmt.Errorf("%s/%d: %s: %s", p.topic, p.id, again, strings.Join(reasons, ", and "))
}
