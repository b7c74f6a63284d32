package cluster

import (
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// A View is the cluster at one instant. It never changes.
type View struct {
	At     time.Time
	Topics map[string]Topic
	// Err is why the latest look failed. The rest is then from an earlier one.
	Err error

	brokers map[int32]*sarama.Broker
}

// A Topic has partitions, by number, or an error.
type Topic struct {
	ID         sarama.Uuid // zero before Kafka 2.8
	Partitions []Leader
	Err        error
}

// A Leader is the broker that serves a partition. Addr is empty while there is none.
type Leader struct {
	Addr  string
	id    int32
	epoch int32
}

func newView(response *sarama.MetadataResponse) *View {
	v := &View{At: time.Now(), Topics: map[string]Topic{}, brokers: map[int32]*sarama.Broker{}}
	for _, b := range response.Brokers {
		v.brokers[b.ID()] = b
	}
	for _, t := range response.Topics {
		topic := Topic{ID: t.Uuid, Partitions: make([]Leader, len(t.Partitions)), Err: Refusal(t.Err)}
		for _, p := range t.Partitions {
			if b := v.brokers[p.Leader]; b != nil && int(p.ID) < len(topic.Partitions) {
				topic.Partitions[p.ID] = Leader{b.Addr(), p.Leader, p.LeaderEpoch}
			}
		}
		v.Topics[t.Name] = topic
	}
	return v
}

// Leader returns a partition's leader, or why there is none.
func (v *View) Leader(topic string, partition int32) (Leader, error) {
	t, err := v.Topics[topic], error(sarama.ErrLeaderNotAvailable)
	switch {
	case int(partition) < len(t.Partitions) && t.Partitions[partition].Addr != "":
		return t.Partitions[partition], nil
	case v.Err != nil:
		err = v.Err
	case t.Err != nil:
		err = t.Err
	}
	return Leader{}, fmt.Errorf("%s/%d has no known leader: %w", topic, partition, err)
}

// deposedSince returns the brokers that have lost a partition, or their place in the cluster.
func (v *View) deposedSince(before *View) map[int32]bool {
	deposed := map[int32]bool{}
	for id := range before.brokers {
		if v.brokers[id] == nil {
			deposed[id] = true
		}
	}
	for name, topic := range before.Topics {
		for partition, was := range topic.Partitions {
			if now, _ := v.Leader(name, int32(partition)); was.Addr != "" && now.Addr != was.Addr {
				deposed[was.id] = true
			}
		}
	}
	return deposed
}
