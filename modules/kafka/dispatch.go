package kafka

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/IBM/sarama"
)

const (
	// refusalPause is the longest wait before a pool is offered a message again.
	refusalPause = 10 * time.Millisecond
	// refusalPatience is how long a pool may refuse a message without a warning.
	refusalPatience = 5 * time.Second
	// seekCheck is how many messages in a row are skipped before a seek is considered.
	seekCheck = 100
)

// dispatch starts the partition's messages. It takes one from sarama only when the
// window has room, which is what stops fetching. It ends with the drain, when a
// seek is due, or when sarama closes messages, and sends ended whether it was that.
func (p *partition) dispatch(messages <-chan *sarama.ConsumerMessage, ended chan<- bool) {
	returned, open := false, true
	defer func() {
		if returned {
			ended <- !open
		} else { // a handler has ended this goroutine
			go p.dispatch(messages, ended)
		}
	}()
	var msg *sarama.ConsumerMessage
	for idle := 0; open && p.live.Err() == nil; {
		d, room := p.take(msg)
		if d != nil {
			msg, idle = nil, 0
			p.start(d)
			continue
		}
		idle++
		if msg != nil && idle%seekCheck == 0 && p.shouldSeek(msg.Offset) {
			break
		}
		in := messages
		if !room {
			in = nil
		}
		msg = nil
		select {
		case msg, open = <-in: // much cheaper than the select below, and usual with a backlog
		default:
			select {
			case msg, open = <-in:
			case <-p.wake:
			case <-p.live.Done():
			}
		}
	}
	returned = true
}

// A pooledContext ends with the partition's handlers, and has the pool's values too.
type pooledContext struct {
	context.Context
	pool context.Context
}

func (c pooledContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.pool.Value(key)
}

func (p *partition) start(d *delivery) {
	pool := p.c.sub.Pool
	if pool == nil {
		p.attempt(p.handlers, d)
		return
	}
	err := pool.Submit(p.live, func(ctx context.Context) error {
		p.attempt(pooledContext{p.handlers, ctx}, d)
		return nil // a failure is the consumer's to log and retry
	})
	if err == nil || p.live.Err() != nil {
		p.refusedSince = time.Time{}
		return
	}

	if p.refusedSince.IsZero() {
		p.refusedSince = time.Now()
	} else if time.Since(p.refusedSince) > refusalPatience {
		p.refusedSince = time.Now()
		p.c.log.Warn("the pool keeps refusing kafka messages", "topic", p.topic, "partition", p.id, "error", err)
	}
	select {
	case <-p.wake:
	case <-time.After(refusalPause):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.insertReady(d)
}

var errGoexit = errors.New("the handler ended its goroutine")

// attempt calls the handler and, if the message is to blame for its failure,
// sets that aside. One that cannot be set aside gets the handler again next time.
func (p *partition) attempt(ctx context.Context, d *delivery) {
	if !p.begin(d) {
		return
	}
	began, err := p.c.evidence.now(), errGoexit
	defer func() {
		if err == nil {
			p.c.evidence.succeeded(&d.failures, began)
		} else {
			err = p.failed(ctx, d, err)
		}
		p.finish(d, err)
	}()
	err = p.handle(ctx, d)
}

// failed returns nil if the message has been set aside.
func (p *partition) failed(ctx context.Context, d *delivery, cause error) error {
	p.c.log.Warn("kafka message failed", "topic", p.topic, "partition", p.id, "offset", d.offset, "attempt", d.attempts+1, "error", cause)
	if p.live.Err() != nil { // The drain may be the cause, so the message is left to the next owner.
		return cause
	}
	p.c.evidence.failed(&d.failures)
	d.msg = new(d.original)
	why := p.c.cfg.blame(d.failures, cause)
	if p.c.deadLetters == nil || why == "" {
		return cause
	}
	if err := p.setAside(ctx, d, cause); err != nil {
		p.c.log.Error("kafka message could not be dead-lettered, and will be tried again", "topic", p.topic, "partition", p.id, "offset", d.offset, "error", err)
		return err
	}
	p.c.evidence.setAside(&d.failures)
	if p.c.figures != nil {
		p.c.figures.deadLetters[p.topic].Add(1)
	}
	p.c.log.Error("kafka message was dead-lettered", "topic", p.topic, "partition", p.id, "offset", d.offset,
		"dead_letter_topic", p.c.cfg.DeadLetterTopic, "because", why, "error", cause)
	return nil
}

func (p *partition) handle(ctx context.Context, d *delivery) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
			p.c.log.Error("kafka handler panicked", "topic", p.topic, "partition", p.id, "offset", d.offset, "panic", v, "stack", string(debug.Stack()))
		}
	}()
	return p.c.sub.Handler(context.WithValue(ctx, groupKey{}, p.c.cfg.Group), d.msg)
}
