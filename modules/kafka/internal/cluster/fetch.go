package cluster

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// Consumer returns sarama's reader of partitions, on this cluster's connections.
func (c *Cluster) Consumer() sarama.Consumer {
	consumer, _ := sarama.NewConsumerFromClient(client{cluster: c}) // it fails only on a closed client
	return consumer
}

// A client is as much of a sarama.Client as ConsumePartition uses.
type client struct {
	sarama.Client
	cluster *Cluster
}

func (c client) Config() *sarama.Config { return c.cluster.conf }
func (c client) Closed() bool           { return false }

func (c client) RefreshMetadata(...string) error { return c.cluster.Refresh(context.Background()) }

func (c client) GetOffset(topic string, partition int32, which int64) (int64, error) {
	return c.cluster.Offset(c.cluster.ctx, topic, partition, which, sarama.ReadUncommitted)
}

func (c client) LeaderAndEpoch(topic string, partition int32) (*sarama.Broker, int32, error) {
	leader, err := c.cluster.View().Leader(topic, partition)
	if err != nil {
		return nil, -1, err
	}
	broker, err := c.Broker(leader.id)
	return broker, leader.epoch, err
}

// Broker returns the connection for fetches from one broker.
func (c client) Broker(id int32) (*sarama.Broker, error) {
	listed := c.cluster.View().brokers[id]
	if listed == nil {
		return nil, sarama.ErrBrokerNotFound
	}
	link := c.cluster.fetchLink(listed)
	_ = link.broker.Open(link.conf) // it fails only if it is open
	return link.broker, nil
}

// A fetchLink is a connection that sarama opens and closes as it sees fit.
type fetchLink struct {
	broker *sarama.Broker
	conf   *sarama.Config
	dialer *dialer
	close  context.CancelFunc
}

func (c *Cluster) fetchLink(listed *sarama.Broker) *fetchLink {
	c.mu.Lock()
	defer c.mu.Unlock()
	link := c.fetching[listed.ID()]
	if link != nil && link.broker.Addr() == listed.Addr() {
		return link
	}
	if link != nil {
		link.close()
	}
	ctx, cancel := context.WithCancel(c.ctx)
	link = &fetchLink{broker: listed, close: cancel}
	link.conf, link.dialer = withDialer(ctx, *c.conf)
	context.AfterFunc(ctx, func() { _ = listed.Close() }) // it fails only if it is closed
	c.fetching[listed.ID()] = link
	return link
}

// silence is far longer than a fetch waits at a broker that works.
const silence = 500 * time.Millisecond

// cutIfSilent ends the fetch in flight unless the broker soon answers. sarama
// would wait for it until the read times out, though another now has its partitions.
func (l *fetchLink) cutIfSilent() {
	if l == nil {
		return
	}
	reads := l.dialer.reads.Load()
	time.AfterFunc(silence+l.conf.Consumer.MaxWaitTime, func() {
		if l.dialer.reads.Load() == reads {
			l.dialer.interrupt()
		}
	})
}
