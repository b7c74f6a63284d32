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

	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

// join takes part in one rebalance, and returns the member's partitions.
func (m *member) join() ([]place, error) {
	if m.generation == outsider {
		// A group that has members refuses it, and acquire tries again.
		_ = persist(m.running, func() error { return m.pinNewest(outsider) })
	}
	// A member that holds nothing can leave in mid-join. One that holds partitions has to commit them first.
	ctx, held := m.running, placesOf(m.holding())
	if len(held) > 0 {
		var stop func()
		ctx, stop = m.serveBesideJoin()
		defer stop()
	}
	for {
		assigned, err := m.joinOnce(ctx, held)
		m.noteFence(err)
		switch {
		case err == nil:
			m.renew(time.Now())
			return assigned, nil
		case isAny(err, sarama.ErrMemberIdRequired, sarama.ErrRebalanceInProgress):
		case isAny(err, sarama.ErrUnknownMemberId) && len(held) == 0:
		default:
			return nil, err
		}
		if !sleep(ctx, retryPause/50) {
			return nil, err
		}
	}
}

// serveBesideJoin sends heartbeats and commits while a join waits for every other
// member's. Its context ends once the stop has nothing left to commit. A refusal
// here may only mean that the join is about to be answered, so that is left to judge it.
func (m *member) serveBesideJoin() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(m.final)
	var serving sync.WaitGroup
	as, held := m.generation, m.holding()
	serving.Go(func() {
		side := newCoordinator(m.consumer, m.cfg.Group)
		defer side.forget()
		for sleep(ctx, min(m.cfg.CommitInterval, m.conf.Consumer.Group.Heartbeat.Interval)) {
			over := m.running.Err() != nil && !slices.ContainsFunc(held, (*partition).isBusy)
			_ = m.heartbeatOn(ctx, side, as)
			if m.commitOn(ctx, side, as, held) == nil && over {
				cancel()
			}
		}
	})
	return ctx, func() {
		cancel()
		serving.Wait()
	}
}

func (m *member) joinOnce(ctx context.Context, held []place) ([]place, error) {
	request, err := m.joinRequest(held)
	if err != nil {
		return nil, err
	}
	// Since Kafka 2.2 a new member is first given its ID, after every check that
	// could refuse it. Otherwise a join that is not refused has to pass for accepted.
	if request.Version < 4 || request.GroupInstanceId != nil {
		defer time.AfterFunc(2*time.Second, m.accepted).Stop()
	}
	var joined *sarama.JoinGroupResponse
	err = m.coordinator.askWithin(ctx, m.joinTimeout(), func(b *sarama.Broker) (err error) {
		if joined, err = b.JoinGroup(request); err != nil {
			return err
		}
		return cluster.Refusal(joined.Err)
	})
	if err == nil || errors.Is(err, sarama.ErrMemberIdRequired) {
		m.generation.member = joined.MemberId
		m.accepted()
	}
	if err != nil {
		return nil, err
	}
	m.generation.id = joined.GenerationId
	return m.sync(ctx, joined)
}

// joinTimeout outlasts the group's wait for its slowest member.
func (m *member) joinTimeout() time.Duration {
	return m.conf.Consumer.Group.Rebalance.Timeout + 5*time.Second
}

func (m *member) joinRequest(held []place) (*sarama.JoinGroupRequest, error) {
	group := m.conf.Consumer.Group
	request := sarama.NewJoinGroupRequest(m.conf.Version)
	request.GroupId, request.MemberId, request.GroupInstanceId, request.ProtocolType = m.cfg.Group, m.generation.member, m.instanceID(), "consumer"
	request.SessionTimeout, request.RebalanceTimeout = int32(group.Session.Timeout.Milliseconds()), int32(group.Rebalance.Timeout.Milliseconds())
	for _, strategy := range group.Rebalance.GroupStrategies {
		subscription := &sarama.ConsumerGroupMemberMetadata{Topics: m.cfg.Topics, UserData: m.userData}
		if m.conf.Version.IsAtLeast(sarama.V2_4_0_0) {
			subscription.Version = 1 // which says what the member still holds
		}
		for topic, ids := range byTopic(held) {
			subscription.OwnedPartitions = append(subscription.OwnedPartitions, &sarama.OwnedPartition{Topic: topic, Partitions: ids})
		}
		var err error
		if own, ok := strategy.(sarama.SubscriptionUserDataBalanceStrategy); ok {
			subscription.UserData, err = own.SubscriptionUserData(slices.Clone(m.cfg.Topics))
		}
		if err := errors.Join(err, request.AddGroupProtocolMetadata(strategy.Name(), subscription)); err != nil {
			return nil, fmt.Errorf("the strategy %s: %w", strategy.Name(), err)
		}
	}
	return request, nil
}

// sync gets the member its share of the plan, which as the leader it makes first.
func (m *member) sync(ctx context.Context, joined *sarama.JoinGroupResponse) ([]place, error) {
	strategies := m.conf.Consumer.Group.Rebalance.GroupStrategies
	chosen := slices.IndexFunc(strategies, func(s sarama.BalanceStrategy) bool { return s.Name() == joined.GroupProtocol })
	if chosen < 0 {
		return nil, fmt.Errorf("the group has chosen the strategy %q, which this member did not offer", joined.GroupProtocol)
	}
	request := &sarama.SyncGroupRequest{Version: 1, GroupId: m.cfg.Group, MemberId: joined.MemberId, GenerationId: joined.GenerationId}
	request.GroupInstanceId = m.instanceID()
	if request.GroupInstanceId != nil {
		request.Version = 3
	}
	m.planned = nil
	if joined.LeaderId == joined.MemberId {
		if err := m.plan(ctx, strategies[chosen], joined, request); err != nil {
			return nil, fmt.Errorf("assign the group's partitions: %w", err)
		}
	}
	assignment := &sarama.ConsumerGroupMemberAssignment{}
	err := m.coordinator.askWithin(ctx, m.joinTimeout(), func(b *sarama.Broker) error {
		synced, err := b.SyncGroup(request)
		if err != nil {
			return err
		}
		if synced.Err != sarama.ErrNoError || len(synced.MemberAssignment) == 0 {
			return cluster.Refusal(synced.Err)
		}
		assignment, err = synced.GetMemberAssignment()
		return err
	})
	// Even without an assignment: a leader takes partitions that are claimed under an older generation for free.
	if stateful, ok := strategies[chosen].(sarama.OnAssignmentBalanceStrategy); ok && assignment != nil {
		stateful.OnAssignment(assignment, joined.GenerationId)
	}
	if err != nil {
		return nil, err
	}
	m.userData = assignment.UserData
	if m.userData == nil {
		m.userData = m.conf.Consumer.Group.Member.UserData
	}
	var assigned []place
	for topic, ids := range assignment.Topics {
		for _, id := range ids {
			assigned = append(assigned, place{topic, id})
		}
	}
	return assigned, nil
}

func (m *member) plan(ctx context.Context, strategy sarama.BalanceStrategy, joined *sarama.JoinGroupResponse, into *sarama.SyncGroupRequest) error {
	members, err := joined.GetMembers()
	if err != nil {
		return err
	}
	// The view is at most a few seconds old, and what it lacks brings another rebalance.
	planned := map[string]int{}
	for _, subscription := range members {
		for _, topic := range subscription.Topics {
			planned[topic] = 0
		}
	}
	for topic := range planned {
		m.cluster.Watch(topic, false)
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(planned)), func(topic string) bool { return len(m.placesOf(topic)) == 0 }) {
		if err := m.cluster.Refresh(ctx); err != nil {
			return err
		}
	}
	var places []place
	for topic := range planned {
		of := m.placesOf(topic)
		planned[topic], places = len(of), append(places, of...)
	}
	plan := sarama.BalanceStrategyPlan{}
	if len(places) > 0 {
		if plan, err = strategy.Plan(members, byTopic(places)); err != nil {
			return err
		}
	}
	for id := range members {
		data, err := strategy.AssignmentData(id, plan[id], joined.GenerationId)
		if err == nil {
			err = into.AddGroupAssignmentMember(id, &sarama.ConsumerGroupMemberAssignment{Topics: plan[id], UserData: data})
		}
		if err != nil {
			return err
		}
	}
	m.planned = planned
	return nil
}

// placesOf lists a topic's partitions, as the latest view has them.
func (c *consumer) placesOf(topic string) (places []place) {
	for id := range c.cluster.View().Topics[topic].Partitions {
		places = append(places, place{topic, int32(id)})
	}
	return places
}
