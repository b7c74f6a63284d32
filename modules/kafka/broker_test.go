package kafka_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

// A broker is a Kafka to test against, with a topic and a group of the test's own.
type broker struct {
	t            testing.TB
	addrs        string
	topic, group string
	partitions   int32
}

// anyBroker is the embedded Kafka, or the real one that DEVSTACK_KAFKA names.
func anyBroker(t testing.TB, partitions int32) *broker {
	return brokerAt(t, devstack.ForTest(t, devstack.Kafka).Settings()["kafka.brokers"], partitions)
}

func brokerAt(t testing.TB, addrs string, partitions int32) *broker {
	b := &broker{t: t, addrs: addrs, group: "group-" + rand.Text(), partitions: partitions}
	b.topic = b.createTopic(partitions)
	return b
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (b *broker) connect() sarama.Client {
	conf := sarama.NewConfig()
	conf.Metadata.Full = false
	conf.Metadata.Retry.Max = 40
	conf.Producer.Return.Successes = true
	conf.Producer.RequiredAcks = sarama.WaitForAll
	conf.Producer.Partitioner = sarama.NewManualPartitioner
	conf.Producer.MaxMessageBytes = 2 << 20 // the broker judges
	conf.Net.MaxOpenRequests = 1
	conf.Consumer.MaxWaitTime /= 10
	return must(sarama.NewClient(strings.Split(b.addrs, ","), conf))
}

func (b *broker) admin() sarama.ClusterAdmin {
	return must(sarama.NewClusterAdminFromClient(b.connect()))
}

func (b *broker) createTopic(partitions int32) string {
	return b.createNamed("topic-"+rand.Text(), partitions)
}

func (b *broker) createNamed(topic string, partitions int32) string {
	admin := b.admin()
	defer admin.Close()
	check(admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
	client := b.connect()
	defer client.Close()
	for p := range partitions {
		b.endOf(client, topic, p)
	}
	return topic
}

func (b *broker) growTo(partitions int32) {
	admin := b.admin()
	defer admin.Close()
	check(admin.CreatePartitions(b.topic, partitions, nil, false))
	b.partitions = partitions
	client := b.connect()
	defer client.Close()
	for p := range partitions {
		b.endOf(client, b.topic, p)
	}
}

// endOf waits for the partition to have a leader, and returns its next offset.
func (b *broker) endOf(client sarama.Client, topic string, partition int32) (offset int64) {
	apptest.Eventually(b.t, topic+" has a leader", func() bool {
		var err error
		offset, err = client.GetOffset(topic, partition, sarama.OffsetNewest)
		return err == nil
	})
	return offset
}

func (b *broker) send(msgs ...*sarama.ProducerMessage) {
	client := b.connect()
	defer client.Close()
	producer := must(sarama.NewSyncProducerFromClient(client))
	defer producer.Close()
	check(producer.SendMessages(msgs))
}

// produce sends the numbers from..to-1. Number n has the key n%keys, and a key has one partition.
func (b *broker) produce(from, to, keys int) {
	var msgs []*sarama.ProducerMessage
	for n := from; n < to; n++ {
		msgs = append(msgs, &sarama.ProducerMessage{
			Topic: b.topic, Partition: int32(n%keys) % b.partitions,
			Key: sarama.StringEncoder(fmt.Sprint("key-", n%keys)), Value: sarama.StringEncoder(strconv.Itoa(n)),
		})
	}
	b.send(msgs...)
}

func number(msg *sarama.ConsumerMessage) int { return must(strconv.Atoi(string(msg.Value))) }

// read returns all that partition 0 of topic holds.
func (b *broker) read(topic string) []*sarama.ConsumerMessage {
	client := b.connect()
	defer client.Close()
	msgs := make([]*sarama.ConsumerMessage, b.endOf(client, topic, 0))
	reader := must(must(sarama.NewConsumerFromClient(client)).ConsumePartition(topic, 0, sarama.OffsetOldest))
	defer reader.Close()
	for i := range msgs {
		msgs[i] = await(b.t, "a stored message", reader.Messages())
	}
	return msgs
}

// committed is the group's offset in partition 0, or -1.
func (b *broker) committed() int64 { return b.commitBlock().Offset }

func (b *broker) commitBlock() (block *sarama.OffsetFetchResponseBlock) {
	admin := b.admin()
	defer admin.Close()
	apptest.Eventually(b.t, "the group's coordinator answers", func() bool {
		response, err := admin.ListConsumerGroupOffsets(b.group, map[string][]int32{b.topic: {0}})
		if err != nil {
			return false
		}
		block = response.GetBlock(b.topic, 0)
		return block.Err == sarama.ErrNoError
	})
	return block
}

func (b *broker) wantCommitted(want int64) {
	b.t.Helper()
	if got := b.committed(); got != want {
		b.t.Errorf("the committed offset is %d, want %d", got, want)
	}
}

func (b *broker) describe() *sarama.GroupDescription {
	admin := b.admin()
	defer admin.Close()
	return must(admin.DescribeConsumerGroups([]string{b.group}))[0]
}

func (b *broker) awaitGroup(state string, members int) {
	b.t.Helper()
	admin := b.admin()
	defer admin.Close()
	apptest.Eventually(b.t, fmt.Sprintf("the group is %s with %d members", state, members), func() bool {
		groups, err := admin.DescribeConsumerGroups([]string{b.group})
		return err == nil && groups[0].State == state && len(groups[0].Members) == members
	})
}

// refusingAddr is a port of the test's own on which nothing listens.
func refusingAddr(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	c := must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() {
		_ = c.Close()
		_ = listener.Close()
	})
	return c.LocalAddr().String()
}

// commit sets the offset of partition 0 while the group has no member.
func (b *broker) commit(offset int64, metadata string) {
	client := b.connect()
	defer client.Close()
	request := sarama.NewOffsetCommitRequest(client.Config(), b.group)
	request.AddBlock(b.topic, 0, offset, 0, metadata)
	apptest.Eventually(b.t, "the commit is accepted", func() bool {
		return must(must(client.Coordinator(b.group)).CommitOffset(request)).Errors[b.topic][0] == sarama.ErrNoError
	})
}

func (b *broker) deleteBefore(offset int64) {
	admin := b.admin()
	defer admin.Close()
	check(admin.DeleteRecords(b.topic, map[int32]int64{0: offset}))
}

func numbered(topic string, n int) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder("key"), Value: sarama.StringEncoder(strconv.Itoa(n))}
}
