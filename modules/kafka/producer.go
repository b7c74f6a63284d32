package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
)

// ErrStopped is returned for a message that was not taken because the
// producer's step has begun to stop.
var ErrStopped = errors.New("kafka: the producer has stopped")

var (
	errNotStarted = errors.New("kafka: the producer has not started; send from a step that starts after kafka.producer")
	errForced     = errors.New("the stop was forced")
)

// A Producer sends messages. It is safe for concurrent use, and keeps the
// order of the messages that one goroutine sends to one partition.
type Producer struct {
	settings *settings
	log      *slog.Logger
	client   client
	async    sarama.AsyncProducer

	slots    chan struct{}                // one for each pending message
	queue    chan *sarama.ProducerMessage // as large as slots, so a send never blocks
	stopping chan struct{}                // closed with queue, under mu
	flushed  chan struct{}                // closed when stopping, once nothing is pending
	closed   chan struct{}                // closed when sarama has shut down

	mu       sync.Mutex
	refusal  error                                    // why no message is taken now
	pending  map[*sarama.ProducerMessage]chan<- error // to the Send that waits, or nil
	sent     int64
	lost     map[string]int64 // by topic: what failed with nobody waiting to hear it
	lastLoss error
}

func newProducer(s *settings, log *slog.Logger) *Producer {
	return &Producer{
		settings: s,
		log:      log,
		slots:    make(chan struct{}, s.producer.Buffer),
		queue:    make(chan *sarama.ProducerMessage, s.producer.Buffer),
		stopping: make(chan struct{}),
		flushed:  make(chan struct{}),
		closed:   make(chan struct{}),
		refusal:  errNotStarted,
		pending:  map[*sarama.ProducerMessage]chan<- error{},
		lost:     map[string]int64{},
	}
}

// Send waits until the brokers have acknowledged msg, and then sets its
// Partition, Offset and Timestamp. If ctx ends first, msg may still be sent.
func (p *Producer) Send(ctx context.Context, msg *sarama.ProducerMessage) error {
	result := make(chan error, 1)
	own, err := p.take(ctx, msg, result)
	if err != nil {
		return err
	}
	select {
	case err = <-result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("kafka: send to %s: %w", msg.Topic, err)
	}
	msg.Partition, msg.Offset, msg.Timestamp = own.Partition, own.Offset, own.Timestamp
	return nil
}

// Enqueue takes msg and sends it in the background; the bytes that it refers
// to must not change afterwards. It waits only while the buffer is full. The
// stop flushes the buffer. A message that cannot be sent is logged, counted as
// abandoned, and named in the stop's report.
func (p *Producer) Enqueue(ctx context.Context, msg *sarama.ProducerMessage) error {
	_, err := p.take(ctx, msg, nil)
	return err
}

// take queues a copy of msg, since sarama writes to what it is given.
func (p *Producer) take(ctx context.Context, msg *sarama.ProducerMessage, result chan<- error) (*sarama.ProducerMessage, error) {
	if msg == nil {
		return nil, errors.New("kafka: the message is nil")
	}
	if err := checkTopic(msg.Topic); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("kafka: send to %s: %w", msg.Topic, err)
	}
	select {
	case p.slots <- struct{}{}:
	case <-p.stopping:
		return nil, ErrStopped
	case <-ctx.Done():
		return nil, fmt.Errorf("kafka: send to %s: the buffer is full: %w", msg.Topic, ctx.Err())
	}
	own := *msg
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		<-p.slots
		return nil, p.refusal
	}
	p.pending[&own] = result
	p.queue <- &own
	return &own, nil
}

func (p *Producer) start(ctx context.Context) error {
	return p.settings.kafka.connect(ctx, p.log, *p.settings.producerSarama, needs{}, func(c client) (err error) {
		if p.async, err = sarama.NewAsyncProducerFromClient(c.Client); err != nil {
			return err
		}
		p.client = c
		go p.run()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.refusal = nil
		return nil
	})
}

func (p *Producer) run() {
	defer close(p.closed)
	var results sync.WaitGroup
	results.Go(func() {
		for msg := range p.async.Successes() {
			p.settle(msg, nil)
		}
	})
	results.Go(func() {
		for failure := range p.async.Errors() {
			p.settle(failure.Msg, failure.Err)
		}
	})
	for msg := range p.queue {
		if p.client.dialer.closed.Err() == nil {
			p.async.Input() <- msg
		}
	}
	<-p.flushed // sarama drops its retries once it is closing
	p.async.AsyncClose()
	results.Wait()
	p.client.close()
}

func (p *Producer) settle(msg *sarama.ProducerMessage, err error) {
	p.mu.Lock()
	result, ok := p.pending[msg]
	if ok { // unless a forced stop has settled it
		p.settleLocked(msg, err, result == nil)
	}
	p.mu.Unlock()
	if ok && result == nil && err != nil {
		p.log.Error("kafka message was not sent", "topic", msg.Topic, "error", err)
	}
}

func (p *Producer) settleLocked(msg *sarama.ProducerMessage, err error, report bool) {
	if err == nil {
		p.sent++
	} else if report {
		p.lost[msg.Topic]++
		p.lastLoss = err
	}
	if result := p.pending[msg]; result != nil {
		result <- err
	}
	delete(p.pending, msg)
	<-p.slots
	if p.refusal != nil && len(p.pending) == 0 {
		close(p.flushed)
	}
}

func (p *Producer) stop(ctx context.Context) error {
	p.mu.Lock()
	p.refusal = ErrStopped
	close(p.stopping)
	close(p.queue)
	if len(p.pending) == 0 {
		close(p.flushed)
	}
	p.mu.Unlock()

	select {
	case <-p.flushed:
	case <-ctx.Done():
	}
	p.mu.Lock()
	for msg := range p.pending {
		p.settleLocked(msg, errForced, true)
	}
	err := p.losses()
	p.mu.Unlock()

	p.client.dialer.close()
	select {
	case <-p.closed:
	case <-ctx.Done():
	}
	return err
}

func (p *Producer) losses() error {
	if len(p.lost) == 0 {
		return nil
	}
	var counts []string
	for _, topic := range slices.Sorted(maps.Keys(p.lost)) {
		counts = append(counts, fmt.Sprintf("%d to %s", p.lost[topic], topic))
	}
	return fmt.Errorf("messages not sent, or not acknowledged: %s: %w", strings.Join(counts, ", "), p.lastLoss)
}

func (p *Producer) work() lifecycle.Work {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := lifecycle.Work{Queued: int64(len(p.pending)), Finished: p.sent}
	for _, n := range p.lost {
		w.Abandoned += n
	}
	return w
}
