//go:build linux

package kafka_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

const partitions = 6

// A cluster is the brokers as the test sees them, through another library than the service's.
type cluster struct {
	brokers []*realserver.Server
	addrs   []string
	client  *kgo.Client
}

func newCluster(t *testing.T, brokers []*realserver.Server) *cluster {
	c := &cluster{brokers: brokers}
	for _, b := range brokers {
		c.addrs = append(c.addrs, b.Addr())
	}
	c.client = must(kgo.NewClient(kgo.SeedBrokers(c.addrs...), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100)))
	t.Cleanup(c.client.Close)
	c.coordinatorOf(t, "first") // which creates the topic for offsets
	c.awaitHealth(t)
	return c
}

// createTopic is as production has them: three copies, of which two must have a message.
func (c *cluster) createTopic(t *testing.T) string {
	name, request := "topic-"+rand.Text(), kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 3,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}}}}
	if code := must(request.RequestWith(t.Context(), c.client)).Topics[0].ErrorCode; code != 0 {
		t.Fatal("cannot create a topic: error ", code)
	}
	eventually(t, "the new topic's leaders serve", func() bool { return c.size(t, name) == 0 })
	return name
}

// coordinatorOf returns an index of brokers.
func (c *cluster) coordinatorOf(t *testing.T, group string) (index int) {
	eventually(t, "the group has a coordinator", func() bool {
		found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKey: group}).RequestWith(t.Context(), c.client)
		if err != nil || found.ErrorCode != 0 {
			return false
		}
		index = int(found.NodeID) - 1
		return true
	})
	return index
}

// holdsForAll reports whether the broker with that index finds it true of every partition.
func (c *cluster) holdsForAll(t *testing.T, index int, holds func(kmsg.MetadataResponseTopicPartition) bool) bool {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	view, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client.Broker(index+1))
	return err == nil && len(view.Topics) > 0 && !slices.ContainsFunc(view.Topics, func(topic kmsg.MetadataResponseTopic) bool {
		return slices.ContainsFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return !holds(p) })
	})
}

// awaitHealth returns once every copy is in step, and each broker leads its share.
func (c *cluster) awaitHealth(t *testing.T) {
	for index := range c.brokers {
		eventually(t, "every copy is in step", func() bool {
			return c.holdsForAll(t, index, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == 3 })
		})
	}
	eventually(t, "each broker leads its share", func() bool {
		_, _ = kmsg.NewPtrElectLeadersRequest().RequestWith(t.Context(), c.client) // the next line judges it
		return c.holdsForAll(t, 0, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == p.Replicas[0] })
	})
}

func (c *cluster) send(t *testing.T, topic string, from, to int, key func(n int) string) {
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(key(n)), Value: []byte(strconv.Itoa(n))})
	}
	check(c.client.ProduceSync(t.Context(), records...).FirstErr())
}

// size is how many messages a topic holds, or -1 if that cannot be told now.
func (c *cluster) size(t *testing.T, topic string) (size int) {
	request, ends := kmsg.NewPtrListOffsetsRequest(), kmsg.ListOffsetsRequestTopic{Topic: topic}
	for p := range int32(partitions) {
		ends.Partitions = append(ends.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, Timestamp: -1, CurrentLeaderEpoch: -1})
	}
	request.Topics = append(request.Topics, ends)
	response, err := request.RequestWith(t.Context(), c.client)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) < partitions {
		return -1
	}
	for _, p := range response.Topics[0].Partitions {
		if p.ErrorCode != 0 {
			return -1
		}
		size += int(p.Offset)
	}
	return size
}

// read visits all that a topic holds, in each partition's order.
func (c *cluster) read(t *testing.T, topic string, visit func(key string, number int)) {
	var left int
	eventually(t, "the topic's size is known", func() bool { left = c.size(t, topic); return left >= 0 })
	reader := must(kgo.NewClient(kgo.SeedBrokers(c.addrs...), kgo.ConsumeTopics(topic)))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for left > 0 {
		check(ctx.Err())
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			left--
			visit(string(r.Key), must(strconv.Atoi(string(r.Value))))
		})
	}
}
