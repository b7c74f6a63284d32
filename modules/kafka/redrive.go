package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// Redrive sends the named subscription's dead letters back to where they came
// from, and returns how many. Each is sent back once: the group GROUP.redrive keeps
// the place, so after an error a further call goes on from there. Call it on one
// replica, while the service is running.
func (cs *Consumers) Redrive(ctx context.Context, name string) (sent int, err error) {
	cs.mu.Lock()
	c := cs.all[name]
	cs.mu.Unlock()
	switch {
	case c == nil:
		return 0, fmt.Errorf("kafka: there is no subscription %q", name)
	case c.deadLetters == nil:
		return 0, fmt.Errorf("kafka: subscription %s has no dead_letter_topic", name)
	case cs.container.State() != lifecycle.StateRunning:
		return 0, errors.New("kafka: dead letters are sent back only while the service is running")
	case !c.redriving.TryLock():
		return 0, fmt.Errorf("kafka: the dead letters of %s are being sent back already", name)
	}
	defer c.redriving.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.running, func() { cancel(ErrStopped) })()

	r := redrive{consumer: c, coordinator: newCoordinator(c, c.cfg.Group+".redrive")}
	defer r.coordinator.forget()
	if err := r.run(ctx); err != nil {
		return r.sent, fmt.Errorf("kafka: after sending %d dead letters back: %w", r.sent, err)
	}
	c.log.Info("kafka dead letters were sent back", "dead_letter_topic", c.cfg.DeadLetterTopic, "messages", r.sent)
	return r.sent, nil
}

type redrive struct {
	*consumer
	coordinator *coordinator
	sent        int
}

func (r *redrive) run(ctx context.Context) error {
	// The ends are taken first, or a letter that fails again could go round in one call.
	ends := map[place]int64{}
	places := r.placesOf(r.cfg.DeadLetterTopic)
	if len(places) == 0 {
		return fmt.Errorf("the topic %s does not exist", r.cfg.DeadLetterTopic)
	}
	for _, at := range places {
		end, err := r.cluster.Offset(ctx, at.topic, at.id, sarama.OffsetNewest, sarama.ReadCommitted)
		if err != nil {
			return err
		}
		ends[at] = end
	}
	var marks map[place]finished.Mark
	err := persist(ctx, func() (err error) {
		marks, err = r.coordinator.fetch(ctx, places)
		return err
	})
	for at, mark := range marks { // one partition's trouble does not keep the others' letters
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = errors.Join(err, r.partition(ctx, at, mark.Offset(), ends[at]))
	}
	return err
}

// readerQuiet is how long a reader may bring nothing.
const readerQuiet = 10 * time.Second

func (r *redrive) partition(ctx context.Context, at place, from, end int64) error {
	oldest, err := r.cluster.Offset(ctx, at.topic, at.id, sarama.OffsetOldest, sarama.ReadUncommitted)
	from = max(from, oldest)
	if err != nil || from >= end {
		return err
	}
	reader, err := r.cluster.Consumer().ConsumePartition(at.topic, at.id, from)
	if err != nil {
		return err
	}
	defer func() { go reader.Close() }() // It waits for the fetch in flight.
	for from < end {
		select {
		case letter, open := <-reader.Messages():
			if !open {
				return fmt.Errorf("%s could not be read to its end", at)
			}
			if letter.Offset >= end {
				return nil
			}
			if err := r.sendBack(at, letter); err != nil {
				return err
			}
			from = letter.Offset + 1
		case err := <-reader.Errors():
			return fmt.Errorf("read %s: %w", at, err)
		case <-time.After(readerQuiet):
			return fmt.Errorf("%s: %s did not come within %s", at, span(from, end-1), readerQuiet)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// sendBack is not cut short by the caller or the stop's beginning, which would
// send the letter twice.
func (r *redrive) sendBack(at place, letter *sarama.ConsumerMessage) error {
	ctx, cancel := context.WithTimeout(r.forced, 2*sendPatience)
	defer cancel()
	group, labelled := headerOf(letter, groupHeader)
	topic, _ := headerOf(letter, topicHeader)
	if !labelled && len(r.cfg.Topics) == 1 {
		group, topic = r.cfg.Group, r.cfg.Topics[0]
	}
	if group == r.cfg.Group && slices.Contains(r.cfg.Topics, topic) { // groups can share a dead-letter topic
		var partition *int32
		text, _ := headerOf(letter, partitionHeader)
		if id, err := strconv.ParseInt(text, 10, 32); err == nil {
			partition = new(int32(id))
		}
		only := []sarama.RecordHeader{header(onlyForHeader, topic+"/"+group)}
		if err := r.deadLetters.sendAnySize(ctx, copyOf(letter, topic), only, true, partition); err != nil {
			return err
		}
		r.sent++
	}
	return persist(ctx, func() error {
		return r.coordinator.store(ctx, outsider, map[place]finished.Mark{at: {High: letter.Offset + 1}})
	})
}
