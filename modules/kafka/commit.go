package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// release drains the partitions, commits what they have finished, and lets go of them.
func (m *member) release(partitions []*partition) {
	if len(partitions) == 0 {
		return
	}
	for _, p := range partitions {
		p.endLive()
	}
	m.awaitDrain(partitions)
	m.commitLast(partitions)
	// Cancelled handlers get time to return, since the next generation may be given the same keys.
	patience, cancel := context.WithTimeout(m.forced, m.conf.Consumer.Group.Session.Timeout)
	defer cancel()
	for _, p := range partitions {
		select {
		case <-p.drained:
		case <-patience.Done():
		}
	}
	m.commitLast(partitions)

	var errs []error
	for _, p := range partitions {
		errs = append(errs, p.leftovers(cmp.Or(m.fenced, m.commitErr, errors.New("no answer"))))
		p.abort(errors.New("the partition was given up"))
	}
	err := errors.Join(errs...)
	if err != nil && m.running.Err() == nil {
		m.log.Warn("kafka messages will be delivered again", "group", m.cfg.Group, "error", err)
	}
	m.unsettled = errors.Join(m.unsettled, err)
	m.letGo(partitions)
}

func (c *consumer) letGo(partitions []*partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var w lifecycle.Work
	for _, p := range partitions {
		p.addWork(&w)
		delete(c.held, p.place)
	}
	c.earlier.Finished += w.Finished
	c.earlier.Abandoned += w.Abandoned + w.Running
}

// awaitDrain returns when each partition's handlers have returned or been cancelled.
// It commits often meanwhile, since a forced stop leaves little time for that.
func (m *member) awaitDrain(partitions []*partition) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for _, p := range partitions {
			select {
			case <-p.drained:
			case <-p.handlers.Done():
			}
		}
	}()
	tick := time.NewTicker(min(m.cfg.CommitInterval, m.conf.Consumer.Group.Heartbeat.Interval))
	defer tick.Stop()
	hurried := false
	for {
		select {
		case <-drained:
			return
		case <-tick.C:
		}
		err := m.heartbeat()
		rebalancing := errors.Is(err, sarama.ErrRebalanceInProgress)
		if !hurried && (rebalancing || m.running.Err() == nil) {
			hurried = true
			defer m.hurry(partitions).Stop()
		}
		if err == nil || rebalancing {
			_ = m.commit(m.holding()) // the last commit reports a failure
		}
	}
}

// hurry cancels the handlers a little before the group stops waiting for them,
// while a commit is still accepted.
func (m *member) hurry(partitions []*partition) *time.Timer {
	limit := m.conf.Consumer.Group.Rebalance.Timeout
	return time.AfterFunc(limit-limit/5-m.conf.Consumer.Group.Heartbeat.Interval, func() {
		for _, p := range partitions {
			p.abort(fmt.Errorf("the rebalance could not wait any longer (rebalance_timeout is %s)", limit))
		}
	})
}

// commitLast commits for as long as that may work, and reads the offsets back.
// It does not give up with the lease: a new coordinator gives every member a
// fresh session, and only the coordinator can say that this one is out.
func (m *member) commitLast(partitions []*partition) {
	due := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return !p.isUnconfirmed() })
	if len(due) == 0 || m.fenced != nil {
		return
	}
	if persist(m.final, func() error { return m.commit(due) }) != nil {
		return
	}
	stored, err := m.coordinator.fetch(m.final, placesOf(due))
	if err != nil {
		m.log.Warn("kafka offsets were committed, but not checked", "group", m.cfg.Group, "error", err)
	}
	for _, p := range due {
		if mark, read := stored[p.place]; read && !p.confirm(mark) {
			m.commitErr = errors.New("the broker accepted the commit, but does not hold it")
		}
	}
}

func (m *member) commit(partitions []*partition) error {
	err := m.commitOn(m.final, m.coordinator, m.generation, partitions)
	m.noteFence(err)
	if m.commitErr = err; err == nil && m.coordinator.plain {
		m.commitErr = sarama.ErrOffsetMetadataTooLarge
	}
	return err
}

// commitOn may run beside the member's own goroutine.
func (c *consumer) commitOn(ctx context.Context, co *coordinator, as generation, partitions []*partition) error {
	marks, due := map[place]finished.Mark{}, []*partition{}
	for _, p := range partitions {
		if mark, ok := p.due(); ok {
			marks[p.place], due = mark, append(due, p)
		}
	}
	err := co.store(ctx, as, marks)
	var failure error
	for _, p := range due {
		mark, stored := marks[p.place]
		switch missing := sarama.ErrUnknownTopicOrPartition; {
		case stored:
			p.setCommitted(mark)
		case errors.Is(err, missing) && errors.Is(c.cluster.View().Topics[p.topic].Err, missing):
			p.forget()
		default:
			failure = err
		}
	}
	return failure
}

// pinNewest gives start_at newest its one effect. If the group has committed
// nothing for a topic, it commits the ends of all its partitions. A partition that
// has no commit after that is a new one, and is read from its start.
func (m *member) pinNewest(by generation) error {
	if m.pinned || m.conf.Consumer.Offsets.Initial != sarama.OffsetNewest {
		return nil
	}
	for _, topic := range m.cfg.Topics {
		marks, err := m.coordinator.fetch(m.running, m.placesOf(topic))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(marks)), func(mark finished.Mark) bool { return mark.Offset() >= 0 }) {
			continue
		}
		for at := range marks {
			end, err := m.cluster.Offset(m.running, at.topic, at.id, sarama.OffsetNewest, m.conf.Consumer.IsolationLevel)
			if err != nil {
				return err
			}
			marks[at] = finished.Mark{High: end}
		}
		if err := m.coordinator.store(m.running, by, marks); err != nil {
			return err
		}
	}
	m.pinned = true
	return nil
}
