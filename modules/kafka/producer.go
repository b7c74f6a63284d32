package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/kafkatrace"
	"github.com/lastcall/lastcall/modules/internal/tracing"
	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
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
//
// Each partition has a queue of its own, so that trouble with one holds up no
// other. sarama's own producer passes all messages through one channel.
type Producer struct {
	settings *settings
	conf     *sarama.Config
	log      *slog.Logger
	tracer   tracing.Tracer // nil without telemetry
	// deadline is when the step will be forced, once the service is stopping.
	deadline func() (time.Time, bool)

	cluster *cluster.Cluster // set by start
	wake    chan struct{}    // tells run that there may be something to do
	flushed chan struct{}    // closed when stopping, once nothing is pending
	ran     chan struct{}    // closed when run has returned

	mu      sync.Mutex
	refusal error // why no message is taken now
	topics  map[string]*topic
	lanes   int                     // of all topics
	active  map[*lane]struct{}      // those that hold records
	brokers map[string]*connections // by address
	// identity is what a lane that needs one takes. It is nil while a new one is being fetched.
	identity  *sarama.InitProducerIDResponse
	stopBegan time.Time // of the service

	pending  int
	room     chan struct{} // closed when a message leaves the buffer; nil unless someone waits
	sent     int64
	lost     map[string]int64 // by topic: what failed with nobody waiting to hear it
	unlogged map[string]loss
	lastLoss error
}

// A loss is messages to one topic that were given up, and why the last was.
type loss struct {
	count int
	err   error
}

func newProducer(s *settings, log *slog.Logger, deadline func() (time.Time, bool)) *Producer {
	return &Producer{
		settings: s, conf: s.producerSarama, log: log, deadline: deadline, refusal: errNotStarted,
		wake: make(chan struct{}, 1), flushed: make(chan struct{}), ran: make(chan struct{}),
		topics: map[string]*topic{}, active: map[*lane]struct{}{}, brokers: map[string]*connections{},
		lost: map[string]int64{}, unlogged: map[string]loss{},
	}
}

// Send waits until the brokers have acknowledged msg, and then sets its Partition
// and Offset. After an error that is not a broker's refusal, msg may still be sent.
func (p *Producer) Send(ctx context.Context, msg *sarama.ProducerMessage) error {
	return kafkatrace.Produce(ctx, p.tracer, "send", msg, p.Check, func(ctx context.Context, msg *sarama.ProducerMessage) error {
		return p.send(ctx, msg, &record{})
	})
}

func (p *Producer) send(ctx context.Context, msg *sarama.ProducerMessage, r *record) error {
	r.result = make(chan error, 1)
	if err := p.take(ctx, msg, r); err != nil {
		return err
	}
	var err error
	select {
	case err = <-r.result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("kafka: send to %s: %w", msg.Topic, err)
	}
	msg.Partition, msg.Offset, msg.Timestamp = r.msg.Partition, r.msg.Offset, r.msg.Timestamp
	return nil
}

// Enqueue takes a copy of msg and sends it in the background. It waits only while
// the buffer is full. The stop flushes the buffer. A message that cannot be sent is
// logged, counted as abandoned, and named in the stop's report.
func (p *Producer) Enqueue(ctx context.Context, msg *sarama.ProducerMessage) error {
	return kafkatrace.Produce(ctx, p.tracer, "create", msg, p.Check, func(ctx context.Context, msg *sarama.ProducerMessage) error {
		return p.take(ctx, msg, &record{})
	})
}

// take fills r from msg, and queues it.
func (p *Producer) take(ctx context.Context, msg *sarama.ProducerMessage, r *record) error {
	if msg == nil {
		return errors.New("kafka: the message is nil")
	}
	if err := checkTopic(msg.Topic); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	err := ctx.Err()
	if err == nil {
		err = r.fill(msg, p.conf.Producer.Interceptors)
	}
	for err == nil {
		var room <-chan struct{}
		if room, err = p.offer(r); room == nil {
			break
		}
		select {
		case <-room:
		case <-ctx.Done():
			err = fmt.Errorf("the buffer is full: %w", ctx.Err())
		}
	}
	if err == nil || errors.Is(err, ErrStopped) || errors.Is(err, errNotStarted) {
		return err
	}
	return fmt.Errorf("kafka: send to %s: %w", msg.Topic, err)
}

// offer queues r, or returns what to wait for before it is offered again.
func (p *Producer) offer(r *record) (room <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.refusal, r.failure); err != nil {
		return nil, err
	}
	t, view := p.topic(r.msg.Topic), p.cluster.View()
	if t.isMissing() && time.Since(view.At) < time.Second {
		p.lookUp(t)
		return nil, t.err
	}
	// Records keep their order behind those that are waiting for a partition.
	to := t.unplaced
	if to.pending == 0 && len(view.Topics[t.name].Partitions) > 0 {
		if to, err = p.place(t, r, view); err != nil {
			return nil, err
		}
	}
	// A full buffer still has each lane's share, so that one which is stuck holds up no other.
	if buffer := p.settings.producer.Buffer; p.pending >= buffer && to.pending >= buffer/max(p.lanes, len(p.topics)) {
		if p.room == nil {
			p.room = make(chan struct{})
		}
		return p.room, nil
	}
	r.accepted = time.Now()
	p.pending++
	p.push(to, r)
	if limit := p.conf.Producer.MaxMessageBytes; r.size > limit && !r.alone {
		p.settle(r, fmt.Errorf("its %d bytes are larger than Producer.MaxMessageBytes (%d): %w", r.size, limit, sarama.ErrMessageSizeTooLarge))
	}
	notify(p.wake)
	return nil, nil
}

// settle ends a record's time in the buffer, if that is not over already.
func (p *Producer) settle(r *record, err error) {
	if r.settled {
		return
	}
	r.settled = true
	r.lane.pending--
	p.pending--
	switch topic := r.msg.Topic; {
	case err == nil:
		p.sent++
	case r.result == nil || errors.Is(err, errForced):
		p.lost[topic]++
		p.unlogged[topic], p.lastLoss = loss{p.unlogged[topic].count + 1, err}, err
	}
	if r.result != nil {
		r.result <- err
	}
	p.makeRoom()
	if p.refusal != nil && p.pending == 0 {
		close(p.flushed)
	}
	if err != nil && r.failure == nil {
		p.failFollowers(r, err)
	}
}

func (p *Producer) makeRoom() {
	if p.room != nil {
		close(p.room)
		p.room = nil
	}
}

// idleRefresh is how soon a producer in no trouble learns of a new partition.
const idleRefresh = 20 * time.Second

func (p *Producer) start(ctx context.Context) error {
	conf, err := p.settings.reach(ctx, p.log, *p.conf, needs{identity: p.settings.idempotent})
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cluster, p.refusal = cluster.Open(conf, p.settings.kafka.Brokers, idleRefresh, func() { notify(p.wake) }), nil
	go p.run()
	return nil
}

func (p *Producer) stop(ctx context.Context) error {
	p.mu.Lock()
	p.refusal = ErrStopped
	p.makeRoom()
	if p.pending == 0 {
		close(p.flushed)
	}
	p.mu.Unlock()
	notify(p.wake)

	select {
	case <-p.flushed:
	case <-ctx.Done():
	}
	p.mu.Lock()
	for l := range p.active {
		for _, r := range l.records {
			p.settle(r, errors.Join(errForced, l.err))
		}
	}
	err := p.losses()
	p.mu.Unlock()
	p.cluster.Close()
	<-p.ran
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
	w := lifecycle.Work{Queued: int64(p.pending), Finished: p.sent}
	for _, n := range p.lost {
		w.Abandoned += n
	}
	for l := range p.active {
		if i := slices.IndexFunc(l.records, func(r *record) bool { return !r.settled }); i >= 0 {
			w.Stalled = max(w.Stalled, time.Since(l.records[i].accepted).Truncate(time.Second))
		}
	}
	return w
}
