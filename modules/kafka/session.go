package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/probe"
)

// A session is one assignment of partitions, from the join to the last commit.
// It is the [sarama.ConsumerGroupHandler]. A stop and a rebalance end it alike:
// its partitions drain, and what they finished is committed.
type session struct {
	*consumer
	joined context.Context    // given to sarama
	end    context.CancelFunc // starts the drain

	// Set by Setup.
	member     sarama.ConsumerGroupSession
	partitions []*partition
	handlers   context.Context // cancelled to give up on the messages in flight
	abort      context.CancelCauseFunc
	lease      *time.Timer // fires when the group has not answered for a session timeout
	overdue    *time.Timer // set once a rebalance waits for this member

	draining chan struct{} // closed when no partition starts a further message
	settled  chan struct{} // closed after the last commit, good or bad
	lost     chan struct{} // closed when the partitions may be another member's
	loseOnce sync.Once

	errMu     sync.Mutex
	commitErr error // why the latest commit failed
}

func newSession(ctx context.Context, c *consumer) *session {
	s := &session{consumer: c, draining: make(chan struct{}), settled: make(chan struct{}), lost: make(chan struct{})}
	s.joined, s.end = context.WithCancel(ctx)
	return s
}

func (s *session) Setup(member sarama.ConsumerGroupSession) error {
	s.member = member
	claims := member.Claims()
	for _, topic := range slices.Sorted(maps.Keys(claims)) {
		for _, id := range claims[topic] {
			s.partitions = append(s.partitions, newPartition(s, topic, id))
		}
	}
	s.handlers, s.abort = context.WithCancelCause(lifecycle.WithStopping(s.forced, s.draining))
	err := s.locate()
	if err == nil {
		err = s.adopt(s)
	}
	if err != nil {
		s.abort(err)
		return err
	}
	s.log.Info("kafka partitions assigned", "group", s.cfg.Group, "partitions", claims)
	timeout := s.conf.Consumer.Group.Session.Timeout
	s.lease = time.AfterFunc(timeout, func() {
		s.lose(fmt.Errorf("the group has not answered for %s", timeout))
		s.client.dialer.interrupt() // the broker may be frozen
	})
	go s.supervise()
	return nil
}

func (s *session) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	p := s.partitions[slices.IndexFunc(s.partitions, func(p *partition) bool {
		return p.topic == claim.Topic() && p.id == claim.Partition()
	})]
	if p.found >= 0 && claim.InitialOffset() != p.found {
		s.log.Warn("the committed kafka offset is out of range, so messages may have been missed",
			"topic", p.topic, "partition", p.id, "offset", p.found, "start_at", s.cfg.StartAt)
	}
	// Not on this goroutine, where a stuck handler would keep sarama in the group.
	go p.dispatch(claim.Messages())
	// Once this returns sarama discards messages, so p must admit no more.
	<-s.draining
	return nil
}

func (s *session) Cleanup(sarama.ConsumerGroupSession) error {
	if s.lease == nil { // Setup failed
		return nil
	}
	<-s.settled
	if s.forced.Err() != nil {
		return nil
	}
	if err := s.leftovers(); err != nil {
		s.log.Warn("kafka messages will be delivered again", "group", s.cfg.Group, "error", err)
	}
	// Cancelled handlers get time to return, since the next session may be
	// given the same keys.
	patience, cancel := context.WithTimeout(s.running, s.conf.Consumer.Group.Session.Timeout)
	defer cancel()
	probe.Until(patience, func() bool { return s.work().Running == 0 })
	return nil
}

// supervise makes all of the session's own requests, one after another.
func (s *session) supervise() {
	defer close(s.settled)
	drained := make(chan struct{})
	go s.drain(drained)

	group := s.conf.Consumer.Group
	tick := time.NewTicker(min(s.cfg.CommitInterval, group.Session.Timeout/4))
	defer tick.Stop()
	var warnings throttle
	for draining := s.draining; drained != nil; {
		select {
		case <-draining:
			// Commit often now: a forced stop leaves little time for it.
			tick.Reset(min(s.cfg.CommitInterval, group.Heartbeat.Interval))
			draining = nil
			if s.endedByRebalance() {
				s.hurry()
			}
		case <-tick.C:
			if err := s.checkIn(); err != nil && warnings.allow() {
				s.log.Warn("cannot commit kafka offsets; trying again", "group", s.cfg.Group, "error", err)
			}
		case <-drained:
			drained = nil
		}
	}
	s.abort(errors.New("the partition was given up"))
	s.commitLast()
	s.lease.Stop()
	if s.overdue != nil {
		s.overdue.Stop()
	}
}

// drain waits for the session to end, and then for the messages in flight.
func (s *session) drain(done chan<- struct{}) {
	defer close(done)
	<-s.member.Context().Done()
	if cause := context.Cause(s.member.Context()); isFenced(cause) {
		s.lose(cause)
	}
	for _, p := range s.partitions {
		p.drain()
	}
	close(s.draining)
	for _, p := range s.partitions {
		select {
		case <-p.drained:
		case <-s.handlers.Done():
		}
	}
}

func (s *session) endedByRebalance() bool {
	return s.member != nil && errors.Is(context.Cause(s.member.Context()), sarama.ErrRebalanceInProgress)
}

// hurry cancels the handlers a little before the group stops waiting for them,
// while a commit is still accepted.
func (s *session) hurry() {
	if s.overdue == nil {
		limit := s.conf.Consumer.Group.Rebalance.Timeout
		s.overdue = time.AfterFunc(limit-limit/5, func() {
			s.abort(fmt.Errorf("the rebalance could not wait any longer (rebalance_timeout is %s)", limit))
		})
	}
}

// lose cancels the handlers, because another member may be running their keys.
func (s *session) lose(cause error) {
	s.loseOnce.Do(func() {
		cause = fmt.Errorf("the partition was lost: %w", cause)
		s.noteCommit(cause)
		s.abort(cause)
		s.end()
		close(s.lost)
	})
}

func (s *session) isLost() bool {
	select {
	case <-s.lost:
		return true
	default:
		return false
	}
}

func (s *session) noteCommit(err error) {
	s.errMu.Lock()
	defer s.errMu.Unlock()
	if !s.isLost() {
		s.commitErr = err
	}
}

// leftovers says what will be delivered again although a handler has seen it.
func (s *session) leftovers() error {
	s.errMu.Lock()
	commitErr := s.commitErr
	s.errMu.Unlock()
	if commitErr == nil {
		commitErr = errors.New("no answer")
	}
	var errs []error
	for _, p := range s.partitions {
		errs = append(errs, p.leftovers(commitErr))
	}
	return errors.Join(errs...)
}

func (s *session) work() lifecycle.Work {
	var w lifecycle.Work
	for _, p := range s.partitions {
		p.addWork(&w)
	}
	return w
}
