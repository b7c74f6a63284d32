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

	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

// A member is a consumer's membership of its group. One goroutine makes all of
// its requests, so a commit never races with a change of generation. sarama's
// ConsumerGroup commits no metadata that can be confirmed, gives up on a
// coordinator that is moving, and cannot be interrupted in a join.
//
//	          ┌────────── it has released partitions that moved ─────────┐
//	          ▼                                                          │
//	start ─▶ join ─▶ acquire the new ones, release those that moved ─────┤
//	         ▲  ▲                                                        ▼
//	         │  └────────────── a cooperative rebalance ───────────── serve
//	         │                                                           │
//	         └── release all ◀── an eager rebalance, the lease, the stop ┘
//	                  └─▶ leave, after the stop
//
// To release is to drain, and then to commit for as long as that may work.
type member struct {
	*consumer
	coordinator *coordinator
	generation  generation
	userData    []byte         // what the strategy gave it with the last assignment
	planned     map[string]int // as the leader, how many partitions each topic had
	pinned      bool           // start_at newest has had its one effect

	// lease fires when the group has not answered for a session timeout.
	lease *time.Timer
	// fenced is why the group has gone on without this generation.
	fenced    error
	commitErr error // why the latest commit failed
	unsettled error // what the latest release left to be delivered again
	warnings  throttle
}

// run returns once the member has left. Its error says what went wrong with the stop.
func (m *member) run() error {
	defer m.coordinator.forget()
	m.lease = time.AfterFunc(time.Hour, func() {
		m.abortAll(fmt.Errorf("the partition was lost: the group has not answered for %s", m.conf.Consumer.Group.Session.Timeout))
	})
	defer m.lease.Stop()
	for m.running.Err() == nil {
		err := m.takePart()
		if err != nil && m.running.Err() == nil {
			m.refused(err)
			if m.warnings.allow() {
				m.log.Warn("cannot join the kafka group; trying again", "group", m.cfg.Group, "error", err)
			}
			sleep(m.running, retryPause)
		}
		if held := m.holding(); !m.cooperative || slices.ContainsFunc(held, func(p *partition) bool { return p.live.Err() != nil }) {
			m.release(held)
		}
	}
	m.release(m.holding())
	return errors.Join(m.unsettled, m.leave())
}

// takePart lasts for one generation. It returns nil if that ends in the ordinary way.
func (m *member) takePart() error {
	assigned, err := m.join()
	if err != nil {
		return err
	}
	m.fenced, m.unsettled = nil, nil
	var moved []*partition
	for _, p := range m.holding() {
		if i := slices.Index(assigned, p.place); i >= 0 {
			assigned = slices.Delete(assigned, i, i+1)
		} else {
			moved = append(moved, p)
			p.endLive()
		}
	}
	err = m.acquire(assigned)
	if m.release(moved); err != nil || len(moved) > 0 {
		return err
	}
	m.log.Info("kafka partitions assigned", "group", m.cfg.Group, "partitions", byTopic(placesOf(m.holding())))
	return m.serve()
}

func (m *member) acquire(places []place) error {
	if err := m.pinNewest(m.generation); err != nil {
		return err
	}
	marks, err := m.coordinator.fetch(m.running, places)
	if err != nil {
		return err
	}
	// A view that is older than the assignment may lack a new partition.
	m.cluster.Poke()
	m.mu.Lock()
	defer m.mu.Unlock()
	for at, mark := range marks {
		m.held[at] = newPartition(m.consumer, at, mark)
		go m.held[at].read()
	}
	return nil
}

// serve keeps the membership alive, until there is a reason to join again or to stop.
func (m *member) serve() error {
	beat := time.NewTicker(m.conf.Consumer.Group.Heartbeat.Interval)
	defer beat.Stop()
	commit := time.NewTicker(m.cfg.CommitInterval)
	defer commit.Stop()
	for {
		commitDue := false
		select {
		case <-m.running.Done():
			return nil
		case <-m.rejoin:
			m.drainAll()
			return nil
		case <-beat.C:
		case <-commit.C:
			commitDue = true
		}
		err := m.heartbeat()
		if err == nil && commitDue {
			err = m.commit(m.holding())
		}
		switch {
		case errors.Is(err, sarama.ErrRebalanceInProgress) || m.fenced != nil || m.hasNewPartitions():
			return nil
		case slices.ContainsFunc(m.holding(), func(p *partition) bool { return p.live.Err() != nil }):
			return nil
		case slices.ContainsFunc(m.holding(), (*partition).isReplaced):
			m.log.Warn("a kafka topic was deleted and made again, and is read from its start", "group", m.cfg.Group)
			m.drainAll()
			return nil
		case err != nil && m.warnings.allow():
			m.log.Warn("cannot commit kafka offsets; trying again", "group", m.cfg.Group, "error", err)
		}
	}
}

func (m *member) hasNewPartitions() bool {
	view := m.cluster.View()
	for topic, count := range m.planned {
		if len(view.Topics[topic].Partitions) > count {
			return true
		}
	}
	return false
}

func (m *member) heartbeat() error {
	err := m.heartbeatOn(m.final, m.coordinator, m.generation)
	m.noteFence(err)
	return err
}

// heartbeatOn may run beside the member's own goroutine.
func (m *member) heartbeatOn(ctx context.Context, co *coordinator, as generation) error {
	asked := time.Now()
	err := co.ask(ctx, func(b *sarama.Broker) error {
		request := &sarama.HeartbeatRequest{Version: 1, GroupId: m.cfg.Group, MemberId: as.member, GenerationId: as.id}
		request.GroupInstanceId = m.instanceID()
		if request.GroupInstanceId != nil {
			request.Version = 3
		}
		response, err := b.Heartbeat(request)
		if err != nil {
			return err
		}
		return cluster.Refusal(response.Err)
	})
	if err == nil || errors.Is(err, sarama.ErrRebalanceInProgress) {
		m.renew(asked)
	}
	return err
}

// renew notes that the group had this member at that time.
func (m *member) renew(at time.Time) {
	m.heard.Store(&at)
	m.lease.Reset(m.conf.Consumer.Group.Session.Timeout - time.Since(at))
}

// noteFence cancels the handlers if another member may be running their keys.
func (m *member) noteFence(err error) {
	if !isFenced(err) {
		return
	}
	m.fenced = fmt.Errorf("the partition was lost: %w", err)
	m.abortAll(m.fenced)
	if errors.Is(err, sarama.ErrUnknownMemberId) {
		m.generation.member = ""
	}
}

// leave tells the group, so that the other members take over at once. It tries
// for long enough for the group to move from a broker that has just gone.
func (m *member) leave() error {
	if m.generation.member == "" || m.instanceID() != nil { // a static member keeps its place
		return nil
	}
	session := m.conf.Consumer.Group.Session.Timeout
	ctx, cancel := context.WithTimeout(m.final, session+5*time.Second)
	defer cancel()
	err := persist(ctx, func() error {
		return m.coordinator.ask(ctx, func(b *sarama.Broker) error {
			response, err := b.LeaveGroup(&sarama.LeaveGroupRequest{Version: 1, GroupId: m.cfg.Group, MemberId: m.generation.member})
			if err != nil || response.Err == sarama.ErrUnknownMemberId {
				return err
			}
			return cluster.Refusal(response.Err)
		})
	})
	if err != nil {
		return fmt.Errorf("did not leave group %s, whose other members may wait %s for its partitions: %w", m.cfg.Group, session, err)
	}
	return nil
}

func placesOf(partitions []*partition) (places []place) {
	for _, p := range partitions {
		places = append(places, p.place)
	}
	return places
}

// holding returns the partitions in order.
func (c *consumer) holding() []*partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.held), func(a, b *partition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.id, b.id))
	})
}

func (c *consumer) drainAll() {
	for _, p := range c.holding() {
		p.endLive()
	}
}

func (c *consumer) abortAll(cause error) {
	for _, p := range c.holding() {
		p.abort(cause)
		p.endLive()
	}
}
