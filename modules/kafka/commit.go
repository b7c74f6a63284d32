package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// offsets gives, for each partition, the next offset to consume.
type offsets map[*partition]int64

// locate finds where the group stands in each partition.
func (s *session) locate() error {
	committed, err := s.fetchOffsets(s.partitions)
	if err != nil {
		return err
	}
	for p, offset := range committed {
		p.found, p.committed, p.next = offset, offset, offset
		if s.conf.Consumer.Offsets.Initial == sarama.OffsetNewest {
			if err := s.pinNewest(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// pinNewest turns "newest" into an offset to commit. Otherwise the next owner
// would start at a later "newest", and skip what arrived in between.
func (s *session) pinNewest(p *partition) error {
	oldest, err := s.client.GetOffset(p.topic, p.id, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	newest, err := s.client.GetOffset(p.topic, p.id, sarama.OffsetNewest)
	if err == nil && (p.found < oldest || p.found > newest) {
		p.next = newest
		s.member.MarkOffset(p.topic, p.id, newest, "")  // only moves forward
		s.member.ResetOffset(p.topic, p.id, newest, "") // only moves back
	}
	return err
}

// checkIn commits what has finished. It also heartbeats, because sarama keeps
// to itself what its own heartbeats learn once a drain has begun.
func (s *session) checkIn() error {
	if s.isLost() {
		return nil
	}
	if err := s.heartbeat(); err != nil {
		s.noteCommit(err)
		return err
	}
	return s.commit()
}

// commitLast commits for as long as that may work, and reads the offsets back.
func (s *session) commitLast() {
	for !s.isLost() {
		err := s.commit()
		if err == nil {
			s.verify()
		}
		if !isTransient(err) || !sleep(s.client.dialer.closed, retryPause/2) {
			return
		}
	}
}

func (s *session) commit() error {
	due := offsets{}
	for _, p := range s.partitions {
		if next, committed := p.position(); next != committed {
			due[p] = next
		}
	}
	err := s.storeOffsets(due)
	s.noteCommit(err)
	if err == nil {
		for p, offset := range due {
			p.setCommitted(offset)
		}
	}
	return err
}

// verify believes what the broker holds over what it has acknowledged.
func (s *session) verify() {
	moved := slices.DeleteFunc(slices.Clone(s.partitions), func(p *partition) bool {
		_, committed := p.position()
		return committed == p.found
	})
	stored, err := s.fetchOffsets(moved)
	if err != nil {
		s.log.Warn("kafka offsets were committed, but not checked", "group", s.cfg.Group, "error", err)
	}
	for p, offset := range stored {
		if _, committed := p.position(); offset != committed {
			s.noteCommit(errors.New("the broker accepted the commit, but does not hold it"))
			p.setCommitted(offset)
		}
	}
}

func (s *session) heartbeat() error {
	return s.askCoordinator(func(coordinator *sarama.Broker) error {
		asked := time.Now()
		response, err := coordinator.Heartbeat(&sarama.HeartbeatRequest{
			Version: 1, GroupId: s.cfg.Group, MemberId: s.member.MemberID(), GenerationId: s.member.GenerationID(),
		})
		switch {
		case err != nil:
			return err
		case response.Err == sarama.ErrRebalanceInProgress:
			s.hurry()
		case response.Err != sarama.ErrNoError:
			return response.Err
		}
		s.lease.Reset(s.conf.Consumer.Group.Session.Timeout - time.Since(asked))
		return nil
	})
}

// leaveAgain repeats the request that sarama makes only once, and that fails
// while the coordinator moves or loads the group.
func (s *session) leaveAgain(ctx context.Context) error {
	for {
		err := s.askCoordinator(func(coordinator *sarama.Broker) error {
			if s.conf.Consumer.Group.InstanceId != "" { // a static member keeps its place
				return nil
			}
			response, err := coordinator.LeaveGroup(&sarama.LeaveGroupRequest{Version: 1, GroupId: s.cfg.Group, MemberId: s.member.MemberID()})
			if err == nil && response.Err != sarama.ErrNoError && response.Err != sarama.ErrUnknownMemberId {
				return response.Err
			}
			return err
		})
		if !isTransient(err) || !sleep(ctx, retryPause/2) {
			return err
		}
	}
}

func (s *session) storeOffsets(due offsets) error {
	if len(due) == 0 {
		return nil
	}
	request := sarama.NewOffsetCommitRequest(s.conf, s.cfg.Group)
	request.ConsumerID, request.ConsumerGroupGeneration = s.member.MemberID(), s.member.GenerationID()
	if id := s.conf.Consumer.Group.InstanceId; id != "" {
		request.GroupInstanceId = &id
	}
	for p, offset := range due {
		const unknownEpoch = -1
		request.AddBlockWithLeaderEpoch(p.topic, p.id, offset, unknownEpoch, 0, "")
	}
	return s.askCoordinator(func(coordinator *sarama.Broker) error {
		response, err := coordinator.CommitOffset(request)
		if err != nil {
			return err
		}
		for p := range due {
			if code, ok := response.Errors[p.topic][p.id]; !ok {
				return sarama.ErrIncompleteResponse
			} else if code != sarama.ErrNoError {
				return code
			}
		}
		return nil
	})
}

func (s *session) fetchOffsets(partitions []*partition) (offsets, error) {
	stored := offsets{}
	if len(partitions) == 0 {
		return stored, nil
	}
	wanted := map[string][]int32{}
	for _, p := range partitions {
		wanted[p.topic] = append(wanted[p.topic], p.id)
	}
	err := s.askCoordinator(func(coordinator *sarama.Broker) error {
		response, err := coordinator.FetchOffset(sarama.NewOffsetFetchRequest(s.conf.Version, s.cfg.Group, wanted))
		if err != nil {
			return err
		}
		if code := response.GroupError(); code != sarama.ErrNoError {
			return code
		}
		for _, p := range partitions {
			block := response.GetBlock(p.topic, p.id)
			if block == nil {
				return sarama.ErrIncompleteResponse
			} else if block.Err != sarama.ErrNoError {
				return block.Err
			}
			stored[p] = block.Offset
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the committed offsets: %w", err)
	}
	return stored, nil
}

// askCoordinator runs request, and after a failure prepares for the next one.
func (s *session) askCoordinator(request func(*sarama.Broker) error) error {
	coordinator, err := s.client.Coordinator(s.cfg.Group)
	if err != nil {
		return err
	}
	err = request(coordinator)
	switch {
	case isFenced(err):
		s.lose(err)
	case isTransient(err):
		s.noteCommit(err) // the search below can outlast the stop
		if _, answered := errors.AsType[sarama.KError](err); !answered {
			_ = coordinator.Close()
		}
		_ = s.client.RefreshCoordinator(s.cfg.Group) // the next request reports a failure
	}
	return err
}

// isFenced reports whether the group has gone on without this member.
func isFenced(err error) bool {
	return isAny(err, sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration, sarama.ErrFencedInstancedId)
}

// isTransient reports whether the request that failed with err is worth repeating.
func isTransient(err error) bool {
	if _, answered := errors.AsType[sarama.KError](err); !answered {
		return err != nil && !errors.Is(err, sarama.ErrClosedClient)
	}
	return isAny(err, sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable,
		sarama.ErrOffsetsLoadInProgress, sarama.ErrRequestTimedOut)
}
