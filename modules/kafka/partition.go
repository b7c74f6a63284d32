package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// A place names a partition.
type place struct {
	topic string
	id    int32
}

func (p place) String() string { return fmt.Sprintf("%s/%d", p.topic, p.id) }

// A delivery is one message that has been read and has not finished.
type delivery struct {
	msg      *sarama.ConsumerMessage // for the next attempt, whose handler may change it
	original sarama.ConsumerMessage
	offset   int64
	key      string    // empty if the message need not keep its order
	number   int64     // how many the partition admitted before it
	follower *delivery // the next with the same key
	running  bool
	// parked says that it has failed, or waits behind one of its key that has.
	parked bool
	retry  *time.Timer // while it waits for the next attempt

	failures // only the attempt that is running touches these
}

// A partition schedules one partition's messages while this member holds it.
//
// A message is ready when the one before it with its key has finished. What has
// finished is committed wherever it lies, so a drain starts nothing and waits only
// for the handlers that are running. The rest is left to the next owner.
type partition struct {
	place
	c *consumer

	// handlers is the context of every handler. Its end gives up on them.
	handlers context.Context
	abort    context.CancelCauseFunc
	// live ends when the drain begins, or else with handlers.
	live    context.Context
	endLive context.CancelFunc
	wake    chan struct{} // tells dispatch that a message is ready, or that there is room
	drained chan struct{} // closed during the drain, once no handler is running

	topicID      sarama.Uuid  // zero if the brokers give none
	end          atomic.Int64 // one past its latest message, when last asked; -1 until then
	stalled      atomic.Int64 // for how long it has stood still
	refusedSince time.Time    // by the pool; only dispatch uses it

	mu         sync.Mutex // guards all below, and the deliveries
	progress   *finished.Tracker
	committed  finished.Mark // what the broker is known to hold
	moved      bool          // progress may differ from what was found
	unread     bool          // a commit has not been read back
	window     []*delivery   // by offset
	ready      []*delivery   // by offset
	lastOfKey  map[string]*delivery
	searching  bool      // for a probe
	spare      *delivery // saves most messages an allocation
	admitted   int64
	running    int64
	finished   int64
	cutOff     []int64 // offsets whose handlers failed once they were cancelled
	quiet      bool    // drained is closed
	fetchErr   error   // the latest, if no message has come since
	fetchErrAt time.Time
}

func newPartition(c *consumer, at place, found finished.Mark) *partition {
	p := &partition{
		place: at, c: c, topicID: c.cluster.View().Topics[at.topic].ID, wake: make(chan struct{}, 1), drained: make(chan struct{}),
		progress: finished.Resume(found), committed: found, lastOfKey: map[string]*delivery{},
	}
	p.end.Store(-1)
	p.live, p.endLive = context.WithCancel(c.running)
	p.handlers, p.abort = context.WithCancelCause(lifecycle.WithStopping(c.forced, p.live.Done()))
	context.AfterFunc(p.handlers, p.endLive)
	context.AfterFunc(p.live, p.drain)
	return p
}

// take admits msg, unless it is nil, and returns the lowest ready delivery, if
// any, and whether the window has room for another message.
func (p *partition) take(msg *sarama.ConsumerMessage) (d *delivery, room bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if msg != nil {
		p.admit(msg)
	}
	if len(p.ready) > 0 {
		d = p.ready[0]
		p.ready = slices.Delete(p.ready, 0, 1)
		return d, false
	}
	return nil, p.hasRoom()
}

// hasRoom lets a pool run up to buffer messages ahead of a slow one. It goes on
// past those that are failing, until buffer of them are waiting.
func (p *partition) hasRoom() bool {
	if p.c.sub.Pool == nil {
		return p.hasRoomInline()
	}
	buffer := p.c.cfg.Buffer
	slowest := slices.IndexFunc(p.window, func(d *delivery) bool { return !d.parked })
	if slowest < 0 && p.hasRoomForProbe() {
		return true
	}
	return len(p.window) < buffer && (slowest < 0 || p.admitted-p.window[slowest].number < int64(buffer)) && p.progress.HasRoom()
}

func (p *partition) admit(msg *sarama.ConsumerMessage) {
	p.fetchErr = nil
	if !p.progress.Read(msg.Offset) {
		return
	}
	if !p.c.claim(msg) {
		p.progress.Finish(msg.Offset)
		p.moved = true
		return
	}
	d := p.spare
	if d == nil {
		d = new(delivery)
	}
	d.msg, d.original, d.offset, d.number = msg, *msg, msg.Offset, p.admitted
	p.spare, p.window = nil, append(p.window, d)
	p.admitted++
	if p.c.sub.Pool != nil || p.c.deadLetters != nil {
		d.key = string(msg.Key)
	}
	if p.c.sub.Pool == nil && len(p.window) > 1 {
		return
	}
	if p.c.sub.Pool != nil && d.key != "" {
		last := p.lastOfKey[d.key]
		p.lastOfKey[d.key] = d
		if last != nil {
			last.follower, d.parked = d, last.parked
			return
		}
	}
	p.ready = append(p.ready, d)
}

func byOffset(a, b *delivery) int { return cmp.Compare(a.offset, b.offset) }

func (p *partition) insertReady(d *delivery) {
	i, _ := slices.BinarySearchFunc(p.ready, d, byOffset)
	p.ready = slices.Insert(p.ready, i, d)
}

// begin reports whether d may run now. If so, the caller owes a call of finish.
func (p *partition) begin(d *delivery) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live.Err() != nil {
		return false
	}
	d.running = true
	p.running++
	return true
}

// finish records how an attempt went. After a success, d may be used again.
func (p *partition) finish(d *delivery, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d.running = false
	p.running--
	switch {
	case err != nil && p.handlers.Err() != nil:
		p.cutOff = append(p.cutOff, d.offset)
	case err != nil && p.live.Err() != nil: // it is left to the next owner
	case p.c.sub.Pool == nil:
		p.finishInline(d, err)
	case err == nil:
		p.searching = p.searching && d != p.window[0]
		p.complete(d)
	default:
		p.searching = p.wantsProbes(d) // until another fails too
		p.retryLater(d)
	}
	p.checkDrained()
}

func (p *partition) complete(d *delivery) {
	p.finished++
	p.progress.Finish(d.offset)
	p.moved = true
	i, _ := slices.BinarySearchFunc(p.window, d, byOffset)
	p.window = slices.Delete(p.window, i, i+1)
	if d.follower != nil {
		p.insertReady(d.follower)
	} else if d.key != "" {
		delete(p.lastOfKey, d.key)
	}
	if d.parked {
		park(d.follower, false)
	}
	*d, p.spare = delivery{}, d
	notify(p.wake)
}

// park marks d and all that wait behind it.
func park(d *delivery, parked bool) {
	for ; d != nil; d = d.follower {
		d.parked = parked
	}
}

func (p *partition) retryLater(d *delivery) {
	park(d, true)
	notify(p.wake)
	d.retry = time.AfterFunc(p.c.cfg.pauseAfter(d.failures), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.insertReady(d)
		notify(p.wake)
	})
}

func (p *partition) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.window {
		if d.retry != nil {
			d.retry.Stop()
		}
	}
	p.checkDrained()
}

func (p *partition) checkDrained() {
	if p.running == 0 && !p.quiet && p.live.Err() != nil {
		p.quiet = true
		close(p.drained)
	}
}

// isBusy reports whether a drain still has handlers to wait for.
func (p *partition) isBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.quiet && p.handlers.Err() == nil
}

func (p *partition) addWork(w *lifecycle.Work) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Running += p.running
	w.Finished += p.finished
	w.Abandoned += int64(len(p.cutOff))
	if p.live.Err() == nil {
		w.Queued += int64(len(p.window)) - p.running
	}
}
