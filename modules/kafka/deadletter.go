package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

// The headers of a dead letter, and of one that was sent back.
const (
	topicHeader     = "lastcall-topic"
	partitionHeader = "lastcall-partition"
	offsetHeader    = "lastcall-offset"
	groupHeader     = "lastcall-group"
	errorHeader     = "lastcall-error"
	onlyForHeader   = "lastcall-only-for" // TOPIC/GROUP
)

func header(key, value string) sarama.RecordHeader {
	return sarama.RecordHeader{Key: []byte(key), Value: []byte(value)}
}

// headerOf returns the value of the last header with that key.
func headerOf(msg *sarama.ConsumerMessage, key string) (value string, ok bool) {
	for _, h := range slices.Backward(msg.Headers) {
		if string(h.Key) == key {
			return string(h.Value), true
		}
	}
	return "", false
}

// copyOf returns msg for another topic, without the headers named above.
func copyOf(msg *sarama.ConsumerMessage, topic string) *sarama.ProducerMessage {
	out := &sarama.ProducerMessage{Topic: topic}
	if msg.Key != nil {
		out.Key = sarama.ByteEncoder(msg.Key)
	}
	if msg.Value != nil {
		out.Value = sarama.ByteEncoder(msg.Value)
	}
	ours := []string{topicHeader, partitionHeader, offsetHeader, groupHeader, errorHeader, onlyForHeader}
	for _, h := range msg.Headers {
		if !slices.Contains(ours, string(h.Key)) {
			out.Headers = append(out.Headers, *h)
		}
	}
	return out
}

func (p *partition) setAside(ctx context.Context, d *delivery, cause error) error {
	// A drain waits only briefly for the copy. If that is stored after all, the next owner makes another.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.live, func() { time.AfterFunc(700*time.Millisecond, cancel) })()
	letter := copyOf(d.msg, p.c.cfg.DeadLetterTopic)
	about := []sarama.RecordHeader{
		header(topicHeader, p.topic),
		header(partitionHeader, strconv.Itoa(int(p.id))),
		header(offsetHeader, strconv.FormatInt(d.offset, 10)),
		header(groupHeader, p.c.cfg.Group),
		header(errorHeader, fmt.Sprintf("%.1000s", cause)),
	}
	// Without its headers, a letter can be sent back only if there is one topic to send it to.
	return p.c.deadLetters.sendAnySize(ctx, letter, about, len(p.c.cfg.Topics) == 1, nil)
}

// sendAnySize sends msg with further headers, if need be compressed. If that is
// still too large and bare allows it, it leaves them out: a message that came
// from one topic fits another that has the same limit. partition may be nil.
func (p *Producer) sendAnySize(ctx context.Context, msg *sarama.ProducerMessage, headers []sarama.RecordHeader, bare bool, partition *int32) (err error) {
	full := *msg
	full.Headers = slices.Concat(msg.Headers, headers)
	forms := []*sarama.ProducerMessage{&full}
	if bare {
		forms = append(forms, msg)
	}
	for _, form := range forms {
		for _, squeezed := range []bool{false, true} {
			err = p.send(ctx, form, &record{alone: true, squeezed: squeezed, partition: partition})
			if !errors.Is(err, sarama.ErrMessageSizeTooLarge) {
				return err
			}
		}
	}
	return fmt.Errorf("%w; raise max.message.bytes of %s", err, msg.Topic)
}

// claim reports false for another group's dead letter that was sent back: this
// group has had the original. The header that says so is taken off, and counts only
// in the topic that it names, since handlers pass headers on.
func (c *consumer) claim(msg *sarama.ConsumerMessage) bool {
	value, sentBack := headerOf(msg, onlyForHeader)
	if !sentBack {
		return true
	}
	msg.Headers = slices.DeleteFunc(msg.Headers, func(h *sarama.RecordHeader) bool { return string(h.Key) == onlyForHeader })
	topic, group, _ := strings.Cut(value, "/")
	return topic != msg.Topic || group == c.cfg.Group
}
