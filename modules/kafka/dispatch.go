package kafka

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
)

const (
	// refusalPause is the longest wait before a pool is offered a message again.
	refusalPause = 10 * time.Millisecond
	// refusalPatience is how long a pool may refuse a message without a warning.
	refusalPatience = 5 * time.Second
)

// epoch lets an attempt be timed with the monotonic clock alone.
var epoch = time.Now()

// dispatch starts the partition's messages until the session is over. It takes
// one from sarama only when the window has room, which is what stops fetching.
func (p *partition) dispatch(messages <-chan *sarama.ConsumerMessage) {
	defer func() {
		if p.s.handlers.Err() == nil { // a handler has ended this goroutine
			go p.dispatch(messages)
		}
	}()
	var msg *sarama.ConsumerMessage
	for {
		d, room := p.take(msg)
		msg = nil
		if d != nil {
			p.start(d)
			continue
		}
		in, open := messages, true
		if !room {
			in = nil
		}
		select {
		case msg, open = <-in: // much cheaper than the select below, and usual with a backlog
		default:
			select {
			case msg, open = <-in:
			case <-p.wake:
			case <-p.s.handlers.Done():
				return
			}
		}
		if !open { // The offset has left the log, say. A new session finds its place again.
			messages = nil
			p.s.end()
		}
	}
}

func (p *partition) start(d *delivery) {
	s := p.s
	if s.sub.Pool == nil {
		p.attempt(s.handlers, d)
		return
	}
	task := func(ctx context.Context) error {
		// The pool's context knows nothing of this consumer's force or drain.
		ctx, cancel := context.WithCancelCause(lifecycle.WithStopping(ctx, s.draining))
		defer cancel(nil)
		defer context.AfterFunc(s.handlers, func() { cancel(context.Cause(s.handlers)) })()
		p.attempt(ctx, d)
		return nil // a failure is the consumer's to log and retry
	}
	err := s.sub.Pool.Submit(s.handlers, task)
	if err == nil || s.handlers.Err() != nil {
		p.refusedSince = time.Time{}
		return
	}

	if p.refusedSince.IsZero() {
		p.refusedSince = time.Now()
	} else if time.Since(p.refusedSince) > refusalPatience {
		p.refusedSince = time.Now()
		s.log.Warn("the pool keeps refusing kafka messages", "topic", p.topic, "partition", p.id, "error", err)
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

// attempt calls the handler or, once that has failed often enough, sends d to
// the dead-letter topic. Only this goroutine touches d's failures and cause.
func (p *partition) attempt(ctx context.Context, d *delivery) {
	if !p.begin(d) {
		return
	}
	began, err := time.Since(epoch), errGoexit
	defer func() {
		var took time.Duration
		if err != nil {
			took = time.Since(epoch) - began
			p.s.log.Warn("kafka message failed", "topic", p.topic, "partition", p.id, "offset", d.offset, "attempt", d.attempts+1, "error", err)
		}
		p.finish(d, took, err)
	}()

	if !p.exhausted(d) {
		if err = p.handle(ctx, d); err == nil {
			return
		}
		select {
		case <-p.s.draining: // The drain may be the cause, so the message is not to blame.
			return
		case <-ctx.Done():
			return
		default:
			d.failures++
			d.cause = err
		}
	}
	if p.exhausted(d) {
		err = p.deadLetter(ctx, d)
	}
}

func (p *partition) exhausted(d *delivery) bool {
	return p.s.deadLetters != nil && d.failures >= p.s.cfg.Attempts
}

func (p *partition) handle(ctx context.Context, d *delivery) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
			p.s.log.Error("kafka handler panicked", "topic", p.topic, "partition", p.id, "offset", d.offset, "panic", v, "stack", string(debug.Stack()))
		}
	}()
	return p.s.sub.Handler(ctx, d.msg)
}

func (p *partition) deadLetter(ctx context.Context, d *delivery) error {
	letter := &sarama.ProducerMessage{Topic: p.s.cfg.DeadLetterTopic}
	if d.msg.Key != nil {
		letter.Key = sarama.ByteEncoder(d.msg.Key)
	}
	if d.msg.Value != nil {
		letter.Value = sarama.ByteEncoder(d.msg.Value)
	}
	for _, h := range d.msg.Headers {
		letter.Headers = append(letter.Headers, *h)
	}
	for _, h := range [][2]string{
		{"lastcall-topic", p.topic},
		{"lastcall-partition", strconv.Itoa(int(p.id))},
		{"lastcall-offset", strconv.FormatInt(d.offset, 10)},
		{"lastcall-group", p.s.cfg.Group},
		{"lastcall-error", fmt.Sprintf("%.1000s", d.cause)},
	} {
		letter.Headers = append(letter.Headers, sarama.RecordHeader{Key: []byte(h[0]), Value: []byte(h[1])})
	}
	if err := p.s.deadLetters.Send(ctx, letter); err != nil {
		return fmt.Errorf("%w; and then, as a dead letter: %w", d.cause, err)
	}
	p.s.log.Error("kafka message was dead-lettered", "topic", p.topic, "partition", p.id, "offset", d.offset,
		"dead_letter_topic", letter.Topic, "error", d.cause)
	return nil
}
