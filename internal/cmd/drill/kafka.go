package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// A partition is one partition of a topic.
type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s/%d", p.topic, p.index) }

// A broker is the drill's own client of the service's Kafka.
type broker struct {
	client sarama.Client
	admin  sarama.ClusterAdmin
	topics []string // that the drill sends to
}

func dialBroker(addrs string, messages []Message) (*broker, error) {
	config := sarama.NewConfig()
	config.ClientID, config.Version = "scaffold-drill", sarama.V2_8_0_0
	config.Metadata.Full = false
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Retry.Max = 0 // a retry could write a duplicate that is not the service's doing
	config.Producer.Flush.Frequency = 10 * time.Millisecond
	config.Producer.Partitioner = sarama.NewMurmur2Partitioner // as the kafka module's producer

	b := &broker{}
	for _, m := range messages {
		if !slices.Contains(b.topics, m.Topic) {
			b.topics = append(b.topics, m.Topic)
		}
	}
	var err error
	if b.client, err = sarama.NewClient(strings.Split(strings.ReplaceAll(addrs, " ", ""), ","), config); err != nil {
		return nil, fmt.Errorf("connect to Kafka at %s: %w", addrs, err)
	}
	if b.admin, err = sarama.NewClusterAdminFromClient(b.client); err != nil {
		b.client.Close()
		return nil, fmt.Errorf("connect to Kafka at %s: %w", addrs, err)
	}
	// This creates the topics, which a consumer does not. If it fails, the replicas say what is missing.
	_ = b.client.RefreshMetadata(b.topics...)
	return b, nil
}

// consumers returns, for each of the topics that has any, the groups with a
// member that subscribes to it.
func (b *broker) consumers() (map[string][]string, error) {
	all, err := b.admin.ListConsumerGroups()
	if err != nil {
		return nil, fmt.Errorf("list Kafka's groups: %w", err)
	}
	maps.DeleteFunc(all, func(_, protocol string) bool { return protocol != "consumer" })
	if len(all) == 0 {
		return nil, nil
	}
	groups, err := b.admin.DescribeConsumerGroups(slices.Sorted(maps.Keys(all)))
	if err != nil {
		return nil, fmt.Errorf("describe Kafka's groups: %w", err)
	}
	byTopic := map[string][]string{}
	for _, group := range groups {
		for _, member := range group.Members {
			subscription, err := member.GetMemberMetadata()
			if err != nil || subscription == nil { // in mid-rebalance
				continue
			}
			for _, topic := range subscription.Topics {
				if slices.Contains(b.topics, topic) && !slices.Contains(byTopic[topic], group.GroupId) {
					byTopic[topic] = append(byTopic[topic], group.GroupId)
				}
			}
		}
	}
	return byTopic, nil
}

// refuseStrangers fails if the messages would reach a process that is not a replica.
func (b *broker) refuseStrangers() error {
	groups, err := b.consumers()
	for _, topic := range b.topics {
		if len(groups[topic]) > 0 {
			return fmt.Errorf("the group %s already consumes %s, and a drill sends load only to processes that it started; "+
				"stop that consumer, or use another Kafka", groups[topic][0], topic)
		}
	}
	return err
}

// awaitConsumers returns the groups of the replicas, once each topic has one.
func (b *broker) awaitConsumers(ctx context.Context, limit time.Duration) (groups map[string][]string, err error) {
	if await(ctx, limit, func() bool {
		groups, err = b.consumers()
		return len(groups) == len(b.topics)
	}) {
		return groups, nil
	}
	missing := slices.DeleteFunc(slices.Clone(b.topics), func(topic string) bool { return len(groups[topic]) > 0 })
	return nil, cmp.Or(context.Cause(ctx), err,
		fmt.Errorf("no replica consumed %s within %s; correct kafka.messages in the drill file", strings.Join(missing, " or "), limit))
}

// positions returns each partition's end, and the lowest offset that its groups
// have committed.
func (b *broker) positions(groups map[string][]string) (map[partition]position, error) {
	positions := map[partition]position{}
	for topic, names := range groups {
		indexes, err := b.client.Partitions(topic)
		if err != nil {
			return nil, err
		}
		for _, index := range indexes {
			end, err := b.client.GetOffset(topic, index, sarama.OffsetNewest)
			if err != nil {
				return nil, err
			}
			positions[partition{topic, index}] = position{committed: end, end: end}
		}
		for _, group := range names {
			offsets, err := b.admin.ListConsumerGroupOffsets(group, map[string][]int32{topic: indexes})
			if err != nil {
				return nil, err
			}
			for _, index := range indexes {
				block := offsets.GetBlock(topic, index)
				if block == nil || block.Err != sarama.ErrNoError {
					return nil, fmt.Errorf("the group %s has no answer about %s/%d", group, topic, index)
				}
				p := positions[partition{topic, index}]
				p.committed = min(p.committed, max(block.Offset, 0))
				positions[partition{topic, index}] = p
			}
		}
	}
	return positions, nil
}

// produce sends messages until sending ends. It returns how many Kafka did not
// acknowledge, and the first reason.
func (b *broker) produce(sending context.Context, load KafkaLoad, l *ledger) (unsent int, reason error) {
	producer, err := sarama.NewAsyncProducerFromClient(b.client)
	if err != nil {
		return 0, err
	}
	var results sync.WaitGroup
	results.Go(func() {
		for m := range producer.Successes() {
			sent := m.Metadata.(sentMessage)
			sent.partition, sent.offset = partition{m.Topic, m.Partition}, m.Offset
			l.acknowledged(sent)
		}
	})
	results.Go(func() {
		for failure := range producer.Errors() {
			unsent, reason = unsent+1, cmp.Or(reason, failure.Err)
		}
	})
	pace(sending, load.Rate, func(n int, _ time.Time) {
		select {
		case producer.Input() <- load.Messages[n%len(load.Messages)].build(l.next(), fmt.Sprint("k", l.prefix, "-", n/len(load.Messages)/keyRun)):
		case <-sending.Done():
		}
	})
	producer.AsyncClose()
	results.Wait()
	return unsent, reason
}

func (m Message) build(id id, key string) *sarama.ProducerMessage {
	fill := strings.NewReplacer(placeholder, string(id), keyPlaceholder, key).Replace
	msg := &sarama.ProducerMessage{Topic: m.Topic, Value: sarama.StringEncoder(fill(m.Value)), Metadata: sentMessage{id: id, key: fill(m.Key), work: m.leavesWork()}}
	if m.Key != "" {
		msg.Key = sarama.StringEncoder(fill(m.Key))
	}
	for name, value := range m.Headers {
		msg.Headers = append(msg.Headers, sarama.RecordHeader{Key: []byte(name), Value: []byte(fill(value))})
	}
	return msg
}
