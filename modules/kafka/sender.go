package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

const (
	// maxConnections is the most requests that one broker has at once, each for another topic.
	maxConnections = 8
	// maxLanes keeps a request far below the 100 MB that brokers read.
	maxLanes = 32
	// slowAnswer is how long a request waits before its leader is doubted.
	slowAnswer = 500 * time.Millisecond
	// sendPatience is how long Send waits, unless retry_for says otherwise.
	sendPatience = 30 * time.Second
)

// connections are those to one broker.
type connections struct {
	idle []*cluster.Link
	busy map[*topic]*request
}

// A request carries one batch from each of its lanes. They are of one topic,
// because a broker answers only once all of a request's partitions are replicated.
type request struct {
	link   *cluster.Link
	lanes  []*lane
	began  time.Time
	cancel context.CancelCauseFunc
}

// run is the one goroutine that decides what is sent when.
func (p *Producer) run() {
	defer close(p.ran)
	defer p.logLosses()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	renew := make(chan struct{}, 1)
	go p.renewIdentities(ctx, renew)
	tick := time.NewTicker(retryPause)
	defer tick.Stop()
	for {
		var due <-chan time.Time
		if next := p.sendWhatIsDue(ctx, renew); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-p.wake:
		case <-due:
		case <-tick.C:
			p.review()
			p.logLosses()
		case <-p.flushed:
			return
		}
	}
}

// sendWhatIsDue returns when the next lane is due, or the zero time.
func (p *Producer) sendWhatIsDue(ctx context.Context, renew chan struct{}) (next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	view, now := p.cluster.View(), time.Now()
	for l := range p.active {
		if l == l.topic.unplaced && len(view.Topics[l.topic.name].Partitions) > 0 {
			p.placeWaiting(l.topic, view)
		} else if _, known := view.Topics[l.topic.name]; !known {
			p.cluster.Poke()
		}
	}
	var fresh []*request
	for l := range p.active {
		if l.request != nil {
			continue
		}
		if !slices.ContainsFunc(l.sealed(), func(r *record) bool { return !r.settled }) {
			l.unseal()
		}
		if l.pending == 0 {
			l.records = nil
			delete(p.active, l)
			continue
		}
		leader, err := view.Leader(l.topic.name, l.partition)
		due := p.dueAt(l)
		switch {
		case err != nil:
			l.err = err
		case due.After(now):
			if next.IsZero() || due.Before(next) {
				next = due
			}
		case !p.identify(l):
			notify(renew)
		default:
			fresh = p.board(l, leader.Addr, fresh)
		}
	}
	for _, r := range fresh {
		p.launch(ctx, r)
	}
	return next
}

// dueAt lets a lane gather records for Producer.Flush.Frequency, which is 0 by default.
func (p *Producer) dueAt(l *lane) time.Time {
	flush := p.conf.Producer.Flush
	if l.batch != nil || l.err != nil || p.refusal != nil || flush.Messages > 0 && l.pending >= flush.Messages {
		return l.retryAt
	}
	return l.records[0].accepted.Add(flush.Frequency)
}

// identify gives the lane an identity if it needs one, and reports false if a new one must be fetched first.
func (p *Producer) identify(l *lane) bool {
	if !p.settings.idempotent || l.identity != nil {
		return true
	}
	if p.identity == l.spent {
		p.identity = nil
	}
	l.identity = p.identity
	return l.identity != nil
}

func (p *Producer) renewIdentities(ctx context.Context, renew <-chan struct{}) {
	var warnings throttle
	for {
		select {
		case <-renew:
		case <-ctx.Done():
			return
		}
		identity, err := p.cluster.ProducerID(ctx)
		if err == nil {
			p.mu.Lock()
			p.identity = identity
			p.mu.Unlock()
		} else if sleep(ctx, retryPause) && warnings.allow() {
			p.log.Warn("cannot get a kafka producer ID; trying again", "error", err)
		}
		notify(p.wake)
	}
}

// board puts the lane's batch into the request for its broker, if that is among
// the fresh ones or can be added to them.
func (p *Producer) board(l *lane, addr string, fresh []*request) []*request {
	b := p.brokers[addr]
	if b == nil {
		b = &connections{busy: map[*topic]*request{}}
		p.brokers[addr] = b
	}
	r := b.busy[l.topic]
	if r == nil && len(b.busy) < maxConnections {
		if len(b.idle) == 0 {
			b.idle = append(b.idle, p.cluster.Link(addr))
		}
		r, b.idle = &request{link: b.idle[len(b.idle)-1]}, b.idle[:len(b.idle)-1]
		b.busy[l.topic], fresh = r, append(fresh, r)
	}
	if r != nil && r.began.IsZero() && len(r.lanes) < maxLanes {
		l.seal(p.conf)
		l.request, r.lanes = r, append(r.lanes, l)
	}
	return fresh
}

func (p *Producer) launch(ctx context.Context, r *request) {
	t := r.lanes[0].topic
	produce := &sarama.ProduceRequest{
		Version: produceVersion(p.conf.Version), RequiredAcks: p.conf.Producer.RequiredAcks, Timeout: int32(p.conf.Producer.Timeout.Milliseconds()),
	}
	for _, l := range r.lanes {
		produce.AddBatch(t.name, l.partition, l.batch)
	}
	ctx, r.cancel = context.WithCancelCause(ctx)
	r.began = time.Now()
	go func() {
		defer r.cancel(nil)
		var response *sarama.ProduceResponse
		err := r.link.Do(ctx, func(b *sarama.Broker) (err error) {
			response, err = b.Produce(produce)
			return err
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, l := range r.lanes {
			block, refusal := blockOf(response, l)
			p.answered(l, block, cmp.Or(err, refusal))
		}
		b := p.brokers[r.link.Addr]
		b.idle = append(b.idle, r.link)
		delete(b.busy, t)
		notify(p.wake)
	}()
}

// produceVersion is the newest that has something to offer: 7 brings zstd, and 8 names a bad record as such.
func produceVersion(kafka sarama.KafkaVersion) int16 {
	switch {
	case kafka.IsAtLeast(sarama.V2_4_0_0):
		return 8
	case kafka.IsAtLeast(sarama.V2_1_0_0):
		return 7
	}
	return 5
}

func blockOf(response *sarama.ProduceResponse, l *lane) (*sarama.ProduceResponseBlock, error) {
	if response == nil { // no acknowledgement was asked for
		return &sarama.ProduceResponseBlock{}, nil
	}
	block := response.GetBlock(l.topic.name, l.partition)
	if block == nil {
		return nil, sarama.ErrIncompleteResponse
	}
	return block, cluster.Refusal(block.Err)
}

var errLeaderMoved = errors.New("another broker leads the partition now")

// review looks after the lanes that are not getting on.
func (p *Producer) review() {
	p.mu.Lock()
	defer p.mu.Unlock()
	view, now := p.cluster.View(), time.Now()
	deadline, stopping := p.deadline()
	if stopping && p.stopBegan.IsZero() {
		p.stopBegan = now
	}
	for _, t := range p.topics {
		err := view.Topics[t.name].Err
		if !isAny(err, sarama.ErrUnknownTopicOrPartition, sarama.ErrTopicAuthorizationFailed, sarama.ErrInvalidTopic) {
			err = nil
		}
		if t.err == nil {
			t.errSince = now
		}
		t.err = err
	}
	for l := range p.active {
		if l.pending == 0 || l.err == nil && now.Sub(l.records[0].accepted) < slowAnswer {
			continue
		}
		p.lookUp(l.topic)
		// A frozen broker neither answers nor hangs up.
		if leader, err := view.Leader(l.topic.name, l.partition); err == nil && l.request != nil &&
			leader.Addr != l.request.link.Addr && now.Sub(l.request.began) > slowAnswer {
			l.request.cancel(errLeaderMoved)
		}
		for _, r := range l.records {
			if limit := p.patience(r, deadline); !r.settled && limit > 0 && now.Sub(r.accepted) > limit {
				p.settle(r, fmt.Errorf("no acknowledgement within %s: %w", limit.Round(time.Millisecond), cmp.Or(l.err, errors.New("no answer"))))
			}
		}
		l.prune()
	}
}

// patience returns how long after its acceptance a record is given up, or 0 for never.
func (p *Producer) patience(r *record, deadline time.Time) time.Duration {
	limit, missing := p.settings.producer.RetryFor, r.lane.topic.isMissing()
	switch {
	case missing && (r.result != nil || p.refusal != nil):
		return min(missingPatience, cmp.Or(limit, missingPatience))
	case missing:
		return cmp.Or(limit, sendPatience)
	case r.result == nil: // its caller has gone on, so giving up would be a loss
		return limit
	case !p.stopBegan.IsZero(): // so that the request or the handler that waits can end by itself
		before := max(p.stopBegan.Sub(r.accepted), 0)
		return min(cmp.Or(limit, sendPatience), before+max(deadline.Sub(r.accepted)-before, time.Second)*3/4)
	}
	return cmp.Or(limit, sendPatience)
}

// logLosses writes a line for each topic, where a line for each message could be thousands.
func (p *Producer) logLosses() {
	p.mu.Lock()
	losses := p.unlogged
	p.unlogged = map[string]loss{}
	p.mu.Unlock()
	for topic, l := range losses {
		p.log.Error("kafka message was not sent", "topic", topic, "messages", l.count, "error", l.err)
	}
}
