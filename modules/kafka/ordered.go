package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// ErrBehind is the error of a message that [Producer.SendInOrder] has not sent, because an earlier one of its key has failed.
var ErrBehind = errors.New("kafka: an earlier message with its key has failed")

// A Receipt tells what has become of a message. It is for one goroutine.
type Receipt struct {
	producer *Producer
	record   *record
	known    bool
	err      error
}

// SendInOrder queues the messages, and waits only while the buffer is full. If one fails, the later ones
// with its topic and key are not sent, so they can all be sent again in their order.
func (p *Producer) SendInOrder(ctx context.Context, msgs []*sarama.ProducerMessage) []*Receipt {
	type key struct{ topic, key string }
	receipts, last := make([]*Receipt, len(msgs)), map[key]*record{}
	for i, msg := range msgs {
		r := &record{result: make(chan error, 1)}
		receipts[i] = &Receipt{producer: p, record: r}
		if msg != nil && msg.Key != nil {
			encoded, _ := msg.Key.Encode() // take reports a failure
			k := key{msg.Topic, string(encoded)}
			if last[k] != nil {
				last[k].follower = r
			}
			last[k] = r
		}
	}
	for i, receipt := range receipts {
		if err := p.take(ctx, msgs[i], receipt.record); err != nil {
			receipt.known, receipt.err = true, err
			p.mu.Lock()
			if receipt.record.failure == nil {
				p.failFollowers(receipt.record, err)
			}
			p.mu.Unlock()
		}
	}
	return receipts
}

// failFollowers is called with the lock held. A follower that has not been queued yet is refused when it is.
func (p *Producer) failFollowers(r *record, err error) {
	r.failure = err
	for next := r.follower; next != nil && next.failure == nil; next = next.follower {
		next.failure = ErrBehind
		if !next.accepted.IsZero() {
			p.settle(next, ErrBehind)
		}
	}
}

// Wait waits for the brokers' acknowledgement, or a failure. known is false if ctx has ended first.
func (r *Receipt) Wait(ctx context.Context) (known bool, err error) {
	if !r.known {
		select {
		case r.err = <-r.record.result:
		case <-ctx.Done():
			if len(r.record.result) == 0 {
				return false, nil
			}
			r.err = <-r.record.result
		}
		r.known = true
		if r.err != nil {
			r.err = fmt.Errorf("kafka: send to %s: %w", r.record.msg.Topic, r.err)
		}
	}
	return true, r.err
}

// Cancel gives the message up, unless its fate is known. One that is on its way to a broker may still be stored.
func (r *Receipt) Cancel() {
	r.producer.mu.Lock()
	defer r.producer.mu.Unlock()
	if !r.record.accepted.IsZero() {
		r.producer.settle(r.record, context.Canceled)
	}
}

// Check returns why the producer would refuse a message whatever the brokers say, or nil.
func (p *Producer) Check(msg *sarama.ProducerMessage) error {
	if err := checkTopic(msg.Topic); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	if size, limit := msg.ByteSize(batchFormat), p.conf.Producer.MaxMessageBytes; size > limit {
		return fmt.Errorf("kafka: its %d bytes are larger than Producer.MaxMessageBytes (%d): %w", size, limit, sarama.ErrMessageSizeTooLarge)
	}
	return nil
}
