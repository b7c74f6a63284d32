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

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/probe"
)

// A client is a sarama client whose blocked calls can be ended.
type client struct {
	sarama.Client
	dialer *dialer
}

func (c client) close() {
	c.dialer.close()
	_ = c.Close() // fails only the second time
}

// needs is what a step cannot work without.
type needs struct {
	topics []string
	group  string
}

// connect waits until a broker answers and has what is needed, then calls
// build with a client. On an error it leaves nothing open.
func (c Config) connect(ctx context.Context, log *slog.Logger, base sarama.Config, n needs, build func(client) error) error {
	tlsConfig, err := c.TLS.Client()
	if err != nil {
		return fmt.Errorf("settings %s: %w", section, err)
	}
	if tlsConfig != nil && base.Net.TLS.Config == nil {
		base.Net.TLS.Enable, base.Net.TLS.Config = true, tlsConfig
	}
	check := probe.Check{
		Backend:   "kafka at " + strings.Join(c.Brokers, ", "),
		Key:       section,
		Timeout:   c.StartTimeout,
		Ping:      func(ctx context.Context) error { return n.askAny(ctx, base, c.Brokers) },
		Permanent: isRefusal,
	}
	if base.Net.TLS.Enable { // A listener without TLS may take the handshake for the start of a long request.
		check.Cause = func() error { return errors.New("no answer; check that kafka.tls matches its listener") }
	}
	if err := check.Run(ctx, log); err != nil {
		return err
	}

	conf, d := withDialer(base)
	defer context.AfterFunc(ctx, d.close)()
	inner, err := sarama.NewClient(c.Brokers, conf)
	if err != nil {
		d.close()
		return fmt.Errorf("%s: %w", check.Backend, err)
	}
	cl := client{inner, d}
	if err := build(cl); err != nil {
		cl.close()
		return fmt.Errorf("%s: %w", check.Backend, err)
	}
	return nil
}

// askAny asks all brokers at once, so that a frozen one does not hide the rest.
func (n needs) askAny(ctx context.Context, base sarama.Config, addrs []string) error {
	conf, d := withDialer(base)
	defer d.close()
	defer context.AfterFunc(ctx, d.close)()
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
		sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrInvalidTopic)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
