package kafka

import (
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/config"
)

const (
	// retryPause is the pause before a request to Kafka is repeated.
	retryPause = 250 * time.Millisecond
	// fetchWait is short because sarama waits for the fetch in flight before
	// it commits, heartbeats or gives up a partition.
	fetchWait = 100 * time.Millisecond
)

// sarama builds the library's configuration for the step key: the settings
// first, then the app's adjustments, then what the guarantees rest on.
func (c Config) sarama(src *config.Source, key string, tune func(*sarama.Config)) (*sarama.Config, error) {
	conf := sarama.NewConfig()
	conf.ClientID = c.ClientID
	conf.Version, _ = sarama.ParseKafkaVersion(c.Version) // Validate has parsed it
	conf.Net.DialTimeout = 5 * time.Second
	conf.Metadata.Full = false
	conf.Metadata.Retry.Backoff = retryPause
	c.SASL.tune(conf)
	tune(conf)

	src.Apply(section, conf)
	src.Apply(key, conf)

	conf.Producer.Return.Successes = true
	conf.Producer.Return.Errors = true
	conf.Consumer.Return.Errors = true
	conf.Consumer.Offsets.AutoCommit.Enable = false // its failures cannot be seen, so sessions commit
	if err := conf.Validate(); err != nil {
		return nil, fmt.Errorf("settings %s: %w", key, err)
	}
	if key == producerSection && conf.Producer.Transaction.ID != "" {
		return nil, fmt.Errorf("settings %s: transactions are not supported; leave Producer.Transaction.ID empty", key)
	}
	if key != producerSection && conf.Consumer.Fetch.Max > 0 {
		return nil, fmt.Errorf("settings %s: sarama skips a message that is larger than Consumer.Fetch.Max; leave that 0", key)
	}
	group := conf.Consumer.Group.Rebalance
	if slices.ContainsFunc(append(group.GroupStrategies, group.Strategy), isCooperative) { // sarama still obeys Strategy
		return nil, fmt.Errorf("settings %s: cooperative rebalancing is not supported; use the range, round-robin or sticky strategy", key)
	}
	return conf, nil
}

// isCooperative reports whether s would take partitions away in mid-session,
// where there is no chance to finish and commit their messages.
func isCooperative(s sarama.BalanceStrategy) bool {
	p, ok := s.(sarama.RebalanceProtocolBalanceStrategy)
	return ok && slices.Contains(p.SupportedProtocols(), sarama.RebalanceProtocolCooperative)
}

func (c ProducerConfig) tune(conf *sarama.Config) {
	conf.Producer.RequiredAcks = sarama.WaitForAll
	conf.Net.MaxOpenRequests = 1 // so that a retry cannot overtake
	// Java's and franz-go's default, so a key has one partition whoever sends it.
	conf.Producer.Partitioner = sarama.NewMurmur2Partitioner
	_ = conf.Producer.Compression.UnmarshalText([]byte(c.Compression)) // Validate has parsed it

	// A message fails as soon as a search for its leader does, whatever
	// retries it has left, so both have to last.
	retries := max(1, int(c.RetryFor/retryPause))
	conf.Producer.Retry.Max, conf.Producer.Retry.Backoff = retries, retryPause
	conf.Metadata.Retry.Max = retries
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
	conf.Consumer.Group.Rebalance.Retry.Backoff = retryPause / 5
	// A join is answered only when every other member has finished its messages.
	conf.Net.ReadTimeout = c.RebalanceTimeout + 5*time.Second
}
