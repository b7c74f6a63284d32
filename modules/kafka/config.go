package kafka

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/config"
)

// Config is the section kafka.
type Config struct {
	// Brokers are host:port of some of the cluster's brokers.
	Brokers []string `yaml:"brokers"`
	// ClientID names the service in the brokers' logs and quotas.
	ClientID string `yaml:"client_id"`
	// Version is the newest Kafka release whose protocol may be used.
	Version string `yaml:"version"`
	// TLS applies to every broker.
	TLS config.TLS `yaml:"tls"`
	// SASL is the login, if the brokers ask for one.
	SASL SASL `yaml:"sasl"`
	// StartTimeout is how long the start waits for a broker to answer.
	StartTimeout time.Duration `yaml:"start_timeout"`
	// CreateTopics lets a consumer's start create its topics, on brokers that
	// create a topic on first use. Otherwise a missing topic fails the start.
	CreateTopics bool `yaml:"create_topics"`
}

// ProducerConfig is the section kafka.producer.
type ProducerConfig struct {
	// Buffer is how many messages may await their acknowledgement.
	Buffer int `yaml:"buffer"`
	// RetryFor is how long a message waits for an unreachable leader. It has to
	// outlast an election, which follows a broker's crash by about 9 s. With 0, Send
	// waits for 30 s, and what Enqueue has taken for as long as the service runs.
	RetryFor time.Duration `yaml:"retry_for"`
	// Compression is none, gzip, snappy, lz4 or zstd.
	Compression string `yaml:"compression"`
	// Idempotent lets brokers know a message that is sent again, and store it once.
	Idempotent bool `yaml:"idempotent"`
}

// ConsumerConfig is the section kafka.consumer.NAME.
type ConsumerConfig struct {
	// Group is the consumer group; the default is NAME.
	Group string `yaml:"group"`
	// Topics replaces the subscription's topics.
	Topics []string `yaml:"topics"`
	// StartAt is oldest or newest: where a group begins a topic, and where it
	// resumes if its offset is out of range. A later partition is read from its start.
	StartAt string `yaml:"start_at"`
	// Buffer is the most unfinished messages of one partition on a pool, and how
	// far that may get ahead of one that is slow.
	Buffer int `yaml:"buffer"`
	// Backoff is the pause after a message's first failure. It doubles up to MaxBackoff.
	Backoff time.Duration `yaml:"backoff"`
	// MaxBackoff is the longest pause between attempts.
	MaxBackoff time.Duration `yaml:"max_backoff"`
	// DeadLetterTopic takes bad messages. Without one, a message is retried until it succeeds.
	DeadLetterTopic string `yaml:"dead_letter_topic"`
	// Attempts is how often a message is tried before it is dead-lettered, even in
	// an outage. With -1, the default, it has to keep failing while others succeed.
	Attempts int `yaml:"attempts"`
	// DeadLetterAfter is how long a message may fail for any reason, unless Attempts is set.
	DeadLetterAfter time.Duration `yaml:"dead_letter_after"`
	// Rebalance is eager, cooperative, or both for the deploy between the two.
	Rebalance string `yaml:"rebalance"`
	// CommitInterval bounds how much finished work a crash repeats.
	CommitInterval time.Duration `yaml:"commit_interval"`
	// Heartbeat is how soon this member notices that another has come or gone.
	Heartbeat time.Duration `yaml:"heartbeat"`
	// SessionTimeout is how long a silent member keeps its partitions.
	SessionTimeout time.Duration `yaml:"session_timeout"`
	// RebalanceTimeout is how long the group waits for a member to finish its messages.
	RebalanceTimeout time.Duration `yaml:"rebalance_timeout"`
}

const (
	// maxBuffer catches a size given in bytes.
	maxBuffer = 1_000_000
	// unlimited is the default for attempts.
	unlimited = -1
)

// Validate reports a value that is out of range, or values that contradict each other.
func (c Config) Validate() error {
	if len(c.Brokers) == 0 {
		return errors.New("brokers is empty; give at least one host:port")
	}
	for i, addr := range c.Brokers {
		host, port, _ := net.SplitHostPort(addr)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.ContainsAny(host, "@/ ") {
			// Not quoted: it may be a URL with a password.
			return fmt.Errorf("brokers: entry %d is not host:port, as in 127.0.0.1:9092; tls and sasl are settings of their own", i+1)
		}
	}
	if v, err := sarama.ParseKafkaVersion(c.Version); err != nil || !v.IsAtLeast(sarama.V1_0_0_0) {
		return fmt.Errorf("version is %q; give a Kafka release from 1.0.0 on, as in 3.9.0", c.Version)
	}
	if c.StartTimeout <= 0 {
		return fmt.Errorf("start_timeout is %s; it must be positive", c.StartTimeout)
	}
	return c.SASL.validate()
}

// Validate reports a value that is out of range.
func (c ProducerConfig) Validate() error {
	switch {
	case c.Buffer < 1 || c.Buffer > maxBuffer:
		return fmt.Errorf("buffer is %d; give from 1 to %d messages", c.Buffer, maxBuffer)
	case c.RetryFor < 0:
		return fmt.Errorf("retry_for is %s; it cannot be negative", c.RetryFor)
	case new(sarama.CompressionCodec).UnmarshalText([]byte(c.Compression)) != nil:
		return fmt.Errorf("compression is %q; choose none, gzip, snappy, lz4 or zstd", c.Compression)
	}
	return nil
}

// Validate reports a value that is out of range, or values that contradict each other.
func (c ConsumerConfig) Validate() error {
	for _, topic := range c.allTopics() {
		if err := checkTopic(topic); err != nil {
			return err
		}
	}
	switch {
	case c.Group == "":
		return errors.New("group is empty; name the consumer group")
	case len(c.Topics) == 0:
		return errors.New("topics is empty; set it, or Subscription.Topics")
	case slices.Contains(c.Topics, c.DeadLetterTopic):
		return fmt.Errorf("dead_letter_topic %s is also in topics, so a failing message would circle for ever; use another topic", c.DeadLetterTopic)
	case c.StartAt != "oldest" && c.StartAt != "newest":
		return fmt.Errorf("start_at is %q; choose oldest or newest", c.StartAt)
	case c.Buffer < 1 || c.Buffer > maxBuffer:
		return fmt.Errorf("buffer is %d; give from 1 to %d messages", c.Buffer, maxBuffer)
	case !slices.Contains([]string{"eager", "both", "cooperative"}, c.Rebalance):
		return fmt.Errorf("rebalance is %q; choose eager, both or cooperative", c.Rebalance)
	case c.Attempts < 1 && c.Attempts != unlimited:
		return fmt.Errorf("attempts is %d; it must be at least 1", c.Attempts)
	case min(c.Backoff, c.CommitInterval, c.Heartbeat, c.RebalanceTimeout, c.DeadLetterAfter) < time.Millisecond:
		return errors.New("backoff, commit_interval, dead_letter_after, heartbeat and rebalance_timeout must each be at least 1ms")
	case c.MaxBackoff < c.Backoff:
		return fmt.Errorf("max_backoff (%s) is below backoff (%s); raise it", c.MaxBackoff, c.Backoff)
	case c.SessionTimeout < 3*c.Heartbeat:
		return fmt.Errorf("session_timeout (%s) must be at least three times heartbeat (%s)", c.SessionTimeout, c.Heartbeat)
	}
	return nil
}

func (c ConsumerConfig) allTopics() []string {
	if c.DeadLetterTopic == "" {
		return c.Topics
	}
	return append(slices.Clone(c.Topics), c.DeadLetterTopic)
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkTopic(topic string) error {
	if !topicName.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf("%q is not a topic's name; use up to 249 letters, digits, '.', '_' and '-'", topic)
	}
	return nil
}

func consumerDefaults(sub Subscription) ConsumerConfig {
	return ConsumerConfig{
		Group:            sub.Name,
		Topics:           slices.Clone(sub.Topics),
		StartAt:          "oldest",
		Buffer:           128,
		Backoff:          100 * time.Millisecond,
		MaxBackoff:       10 * time.Second,
		Attempts:         unlimited,
		DeadLetterAfter:  30 * time.Minute,
		Rebalance:        "eager",
		CommitInterval:   time.Second,
		Heartbeat:        200 * time.Millisecond,
		SessionTimeout:   10 * time.Second,
		RebalanceTimeout: time.Minute,
	}
}

// settings are what the producer and the consumers share.
type settings struct {
	step           string // what the names of its steps begin with
	section        string
	kafka          Config
	producer       ProducerConfig
	producerSarama *sarama.Config
	idempotent     bool
}

func readSettings(src *config.Source, step, section string) (*settings, error) {
	s := &settings{
		step: step, section: section,
		kafka: Config{
			Brokers:      []string{"127.0.0.1:9092"},
			ClientID:     "lastcall",
			Version:      "2.8.0",
			StartTimeout: 10 * time.Second,
		},
		producer: ProducerConfig{Buffer: 10_000, Compression: "none", Idempotent: true},
	}
	if err := errors.Join(src.Decode(section, &s.kafka), src.Decode(section+".producer", &s.producer)); err != nil {
		return nil, err
	}
	return s, s.tuneProducer(src)
}
