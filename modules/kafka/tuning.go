package kafka

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/config"
)

const (
	// retryPause is the pause before a request to Kafka is repeated.
	retryPause = 250 * time.Millisecond
	// fetchWait is short because sarama hands a partition to a new reader only
	// when the fetch in flight has returned.
	fetchWait = 100 * time.Millisecond
)

// sarama builds the library's configuration for the section key: the settings
// first, and then the app's adjustments.
func (s *settings) sarama(src *config.Source, key string, tune func(*sarama.Config)) *sarama.Config {
	conf := sarama.NewConfig()
	conf.ClientID = s.kafka.ClientID
	conf.Version, _ = sarama.ParseKafkaVersion(s.kafka.Version) // Validate has parsed it
	conf.Net.DialTimeout = 5 * time.Second
	s.kafka.SASL.tune(conf)
	tune(conf)
	src.Apply(s.section, conf)
	src.Apply(key, conf)
	return conf
}

func (s *settings) tuneProducer(src *config.Source) error {
	key := s.section + ".producer"
	conf := s.sarama(src, key, func(conf *sarama.Config) {
		conf.Producer.RequiredAcks, conf.Producer.Idempotent = sarama.WaitForAll, s.producer.Idempotent
		// Java's and franz-go's default, so a key has one partition whoever sends it.
		conf.Producer.Partitioner = sarama.NewMurmur2Partitioner
		_ = conf.Producer.Compression.UnmarshalText([]byte(s.producer.Compression)) // Validate has parsed it
		conf.Producer.Retry.Backoff = retryPause
		// A request that is lost must leave a stop the time for another.
		conf.Producer.Timeout, conf.Net.ReadTimeout, conf.Net.WriteTimeout = 5*time.Second, 10*time.Second, 10*time.Second
	})
	if conf.Producer.Transaction.ID != "" {
		return fmt.Errorf("settings %s: transactions are not supported; leave Producer.Transaction.ID empty", key)
	}
	// Brokers take an identity only with every replica's acknowledgement. The
	// field is cleared because sarama would hold it against limits of its own producer.
	s.idempotent = conf.Producer.Idempotent && conf.Producer.RequiredAcks == sarama.WaitForAll
	s.producerSarama, conf.Producer.Idempotent = conf, false
	if err := conf.Validate(); err != nil {
		return fmt.Errorf("settings %s: %w", key, err)
	}
	return nil
}

func (s *settings) consumerSarama(src *config.Source, key string, cfg ConsumerConfig) (conf *sarama.Config, cooperative bool, err error) {
	conf = s.sarama(src, key, func(conf *sarama.Config) {
		conf.Metadata.AllowAutoTopicCreation = s.kafka.CreateTopics
		cfg.tune(conf)
	})
	conf.Consumer.Return.Errors, conf.Producer.Idempotent = true, false
	rebalance := &conf.Consumer.Group.Rebalance
	if rebalance.Strategy != nil { // sarama still obeys the deprecated field
		rebalance.GroupStrategies, rebalance.Strategy = []sarama.BalanceStrategy{rebalance.Strategy}, nil
	}
	cooperative = !slices.ContainsFunc(rebalance.GroupStrategies, isEagerOnly)
	if err = conf.Validate(); err == nil && conf.Consumer.Fetch.Max > 0 {
		err = errors.New("sarama skips a message that is larger than Consumer.Fetch.Max; leave that 0")
	}
	if err != nil {
		return nil, false, fmt.Errorf("settings %s: %w", key, err)
	}
	return conf, cooperative, nil
}

// isEagerOnly reports whether s may give a partition to one member while another still holds it.
func isEagerOnly(s sarama.BalanceStrategy) bool {
	p, ok := s.(sarama.RebalanceProtocolBalanceStrategy)
	return !ok || !slices.Contains(p.SupportedProtocols(), sarama.RebalanceProtocolCooperative)
}

func (c ConsumerConfig) tune(conf *sarama.Config) {
	conf.Consumer.Offsets.Initial = sarama.OffsetOldest
	if c.StartAt == "newest" {
		conf.Consumer.Offsets.Initial = sarama.OffsetNewest
	}
	conf.Consumer.IsolationLevel = sarama.ReadCommitted
	conf.Consumer.MaxWaitTime = fetchWait
	conf.Consumer.Retry.Backoff = retryPause
	conf.Consumer.Group.Heartbeat.Interval = c.Heartbeat
	conf.Consumer.Group.Session.Timeout = c.SessionTimeout
	conf.Consumer.Group.Rebalance.Timeout = c.RebalanceTimeout
	switch strategies := &conf.Consumer.Group.Rebalance.GroupStrategies; c.Rebalance {
	case "both":
		*strategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky(), sarama.NewBalanceStrategyRange()}
	case "cooperative":
		*strategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	// A join is answered only when every other member has finished its messages.
	conf.Net.ReadTimeout = c.RebalanceTimeout + 5*time.Second
}
