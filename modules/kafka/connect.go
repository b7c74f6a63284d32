package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/probe"
	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

// needs is what a step cannot work without.
type needs struct {
	topics   []string
	group    string
	identity bool // for an idempotent producer
}

// reach waits until a broker answers and has what is needed. It returns base with
// the TLS files, which are read only now.
func (s *settings) reach(ctx context.Context, log *slog.Logger, base sarama.Config, n needs) (*sarama.Config, error) {
	c := s.kafka
	tlsConfig, err := c.TLS.Client()
	if err != nil {
		return nil, fmt.Errorf("settings %s: %w", s.section, err)
	}
	if tlsConfig != nil && base.Net.TLS.Config == nil {
		base.Net.TLS.Enable, base.Net.TLS.Config = true, tlsConfig
	}
	check := probe.Check{
		Backend:   "kafka at " + strings.Join(c.Brokers, ", "),
		Key:       s.section,
		Timeout:   c.StartTimeout,
		Ping:      func(ctx context.Context) error { return n.askAny(ctx, base, c.Brokers) },
		Permanent: isRefusal,
	}
	if base.Net.TLS.Enable { // A listener without TLS may take the handshake for the start of a long request.
		check.Cause = func() error { return errors.New("no answer; check that kafka.tls matches its listener") }
	}
	err = check.Run(ctx, log)
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) && !c.CreateTopics {
		err = fmt.Errorf("%w; correct the name, create the topic, or set %s.create_topics", err, s.section)
	}
	return &base, err
}

// askAny asks all brokers at once, so that a frozen one does not hide the rest.
func (n needs) askAny(ctx context.Context, base sarama.Config, addrs []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conf := cluster.Bound(ctx, base)
	answers := make(chan error, len(addrs))
	for _, addr := range addrs {
		go func() { answers <- n.ask(conf, addr) }()
	}
	var errs []error
	for range addrs {
		err := <-answers
		if err == nil || isRefusal(err) {
			return err
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (n needs) ask(conf *sarama.Config, addr string) error {
	broker, err := open(conf, addr)
	if err != nil {
		return explainHangUp(conf, addr, err)
	}
	defer broker.Close()

	request := sarama.NewMetadataRequest(conf.Version, nil)
	request.Topics = append([]string{}, n.topics...) // nil would list every topic
	request.AllowAutoTopicCreation = conf.Metadata.AllowAutoTopicCreation
	metadata, err := broker.GetMetadata(request)
	if isHangUp(err) && !conf.Net.SASL.Enable {
		return fmt.Errorf("the broker hung up; it may want a login (kafka.sasl): %w", err)
	} else if err != nil {
		return err
	}
	for _, topic := range metadata.Topics {
		if topic.Err != sarama.ErrNoError {
			return fmt.Errorf("topic %s: %w", topic.Name, topic.Err)
		}
	}
	if n.identity {
		// Other errors pass: a new cluster takes a while to give out identities.
		id, err := broker.InitProducerID(&sarama.InitProducerIDRequest{TransactionTimeout: time.Minute})
		if err == nil && id.Err == sarama.ErrClusterAuthorizationFailed {
			return fmt.Errorf("the account may not write idempotently; allow it that, or set producer.idempotent to false: %w", id.Err)
		}
		return err
	}
	if n.group == "" {
		return nil
	}
	// Other errors pass: a new cluster takes a while to choose a coordinator.
	found, err := broker.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 1, CoordinatorKey: n.group})
	if err == nil && found.Err == sarama.ErrGroupAuthorizationFailed {
		return fmt.Errorf("group %s: %w", n.group, found.Err)
	}
	return err
}

// open connects and logs in.
func open(conf *sarama.Config, addr string) (*sarama.Broker, error) {
	broker := sarama.NewBroker(addr)
	if err := broker.Open(conf); err != nil {
		return nil, err
	}
	if ok, err := broker.Connected(); !ok {
		if err == nil {
			err = io.EOF
		}
		return nil, err
	}
	return broker, nil
}

// explainHangUp finds out why a broker closed a new connection. Some answer a
// wrong password that way, but so does a proxy in front of one that is starting.
func explainHangUp(conf *sarama.Config, addr string, err error) error {
	if !isHangUp(err) {
		return err
	}
	if conf.Net.SASL.Enable && conf.ApiVersionsRequest {
		anonymous := *conf
		anonymous.Net.SASL.Enable = false
		if broker, err := open(&anonymous, addr); err == nil {
			_ = broker.Close()
			// It is up now, but may not have been a moment ago.
			if broker, err = open(conf, addr); err == nil {
				_ = broker.Close()
			} else if isHangUp(err) {
				return fmt.Errorf("the broker hung up on the login: %w", sarama.ErrSASLAuthenticationFailed)
			}
		}
	}
	return fmt.Errorf("the broker hung up; check that kafka.tls matches its listener: %w", err)
}

func isHangUp(err error) bool {
	return isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE)
}

// isRefusal reports whether waiting cannot cure err.
func isRefusal(err error) bool {
	return isAny(err, sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState,
		sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed, sarama.ErrInvalidTopic)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
