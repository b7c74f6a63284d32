package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// A coordinator is the way to the broker that runs a group, wherever that moves.
// It is for one goroutine.
type coordinator struct {
	c     *consumer
	group string
	link  *cluster.Link // nil until it is found, and after a failure
	// plain says that the broker has refused metadata of the usual size.
	plain bool
}

func newCoordinator(c *consumer, group string) *coordinator { return &coordinator{c: c, group: group} }

// A generation is who commits.
type generation struct {
	member string
	id     int32
}

// outsider may commit to a group that has no member.
var outsider = generation{id: -1}

var errCoordinatorMoved = errors.New("the group has moved to another broker")

// ask makes a request that is answered at once.
func (co *coordinator) ask(ctx context.Context, request func(*sarama.Broker) error) error {
	return co.askWithin(ctx, max(co.c.conf.Consumer.Group.Session.Timeout/2, 3*time.Second), request)
}

// askWithin gives up sooner if the group moves, since a frozen broker neither answers nor hangs up.
func (co *coordinator) askWithin(ctx context.Context, limit time.Duration, request func(*sarama.Broker) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if co.link == nil {
		addr, err := co.c.cluster.Coordinator(ctx, co.group)
		if err != nil {
			return fmt.Errorf("find the group's coordinator: %w", err)
		}
		co.link = co.c.cluster.Link(addr)
	}
	ctx, moved := context.WithCancelCause(ctx)
	defer moved(nil)
	link := co.link
	defer time.AfterFunc(slowAnswer, func() {
		for ctx.Err() == nil {
			if addr, err := co.c.cluster.Coordinator(ctx, co.group); err == nil && addr != link.Addr {
				moved(errCoordinatorMoved)
			}
			sleep(ctx, slowAnswer)
		}
	}).Stop()
	err := link.Do(ctx, request)
	if isTransient(err) {
		co.forget()
	}
	return err
}

func (co *coordinator) forget() {
	if co.link != nil {
		co.link.Close()
		co.link = nil
	}
}

// store leaves in marks those that were stored.
func (co *coordinator) store(ctx context.Context, by generation, marks map[place]finished.Mark) error {
	if len(marks) == 0 {
		return nil
	}
	request := sarama.NewOffsetCommitRequest(co.c.conf, co.group)
	request.ConsumerID, request.ConsumerGroupGeneration = by.member, by.id
	if by != outsider {
		request.GroupInstanceId = co.c.instanceID()
	}
	for at, mark := range marks {
		metadata := mark.Metadata(at.topic, at.id)
		if co.plain {
			metadata, marks[at] = "", finished.Mark{High: mark.Offset()}
		}
		const unknownEpoch = -1
		request.AddBlockWithLeaderEpoch(at.topic, at.id, mark.Offset(), unknownEpoch, 0, metadata)
	}
	stored := map[place]bool{}
	err := co.ask(ctx, func(b *sarama.Broker) error {
		response, err := b.CommitOffset(request)
		if err != nil {
			return err
		}
		for at := range marks {
			code, ok := response.Errors[at.topic][at.id]
			stored[at] = ok && code == sarama.ErrNoError
			if !ok {
				err = sarama.ErrIncompleteResponse
			} else if !stored[at] {
				err = code
			}
		}
		return err
	})
	if errors.Is(err, sarama.ErrOffsetMetadataTooLarge) && !co.plain {
		co.plain = true
		co.c.log.Error("the brokers refuse a commit's metadata, so what finishes past an unfinished message can be delivered again; " +
			"raise offset.metadata.max.bytes to its default of 4096")
		return co.store(ctx, by, marks)
	}
	maps.DeleteFunc(marks, func(at place, _ finished.Mark) bool { return !stored[at] })
	return err
}

// fetch returns what is committed. A partition with no commit has a negative offset.
func (co *coordinator) fetch(ctx context.Context, places []place) (map[place]finished.Mark, error) {
	marks := map[place]finished.Mark{}
	if len(places) == 0 {
		return marks, nil
	}
	err := co.ask(ctx, func(b *sarama.Broker) error {
		response, err := b.FetchOffset(sarama.NewOffsetFetchRequest(co.c.conf.Version, co.group, byTopic(places)))
		if err != nil {
			return err
		}
		code := response.GroupError()
		if code != sarama.ErrNoError && code != sarama.ErrGroupIDNotFound {
			return code
		}
		for _, at := range places {
			block := response.GetBlock(at.topic, at.id)
			if code == sarama.ErrGroupIDNotFound {
				block = &sarama.OffsetFetchResponseBlock{Offset: -1}
			}
			if block == nil {
				return sarama.ErrIncompleteResponse
			} else if block.Err != sarama.ErrNoError {
				return block.Err
			}
			marks[at] = finished.Read(at.topic, at.id, block.Offset, block.Metadata)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the committed offsets: %w", err)
	}
	return marks, nil
}

func byTopic(places []place) map[string][]int32 {
	topics := map[string][]int32{}
	for _, at := range places {
		topics[at.topic] = append(topics[at.topic], at.id)
	}
	return topics
}

// persist repeats a request for as long as that may help, and ctx allows.
func persist(ctx context.Context, request func() error) error {
	for {
		if err := request(); !isTransient(err) || !sleep(ctx, retryPause/2) {
			return err
		}
	}
}

// isFenced reports whether the group has gone on without this member.
func isFenced(err error) bool {
	return isAny(err, sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration, sarama.ErrFencedInstancedId)
}

// isTransient reports whether the request that failed with err is worth repeating.
func isTransient(err error) bool {
	return err != nil && !cluster.Answered(err) || isAny(err, sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable,
		sarama.ErrOffsetsLoadInProgress, sarama.ErrRequestTimedOut, sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition,
		sarama.ErrOffsetNotAvailable, sarama.ErrUnstableOffsetCommit)
}
