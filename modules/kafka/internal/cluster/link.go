package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/IBM/sarama"
)

// A Link is one connection to one broker, made when it is needed. Its requests
// take a context. A broker answers a connection's requests in turn, so whatever
// may take long gets a link of its own.
type Link struct {
	Addr    string
	cluster *Cluster

	mu   sync.Mutex
	open *connection // nil while there is none
}

type connection struct {
	broker *sarama.Broker
	conf   *sarama.Config
	close  context.CancelFunc
}

// Link returns a new link, which ends with the cluster at the latest.
func (c *Cluster) Link(addr string) *Link { return &Link{Addr: addr, cluster: c} }

// Do runs request, which should return a broker's refusal as a [sarama.KError].
// Any other error ends the connection, and so does the end of ctx.
func (l *Link) Do(ctx context.Context, request func(*sarama.Broker) error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer from %s: %w", l.Addr, context.Cause(ctx))
	}
	conn := l.connect()
	defer context.AfterFunc(ctx, func() { l.drop(conn) })()
	_ = conn.broker.Open(conn.conf) // it fails only if it is open; a failed dial fails the request
	err := request(conn.broker)
	if err == nil || Answered(err) {
		return err
	}
	l.drop(conn)
	if ctx.Err() != nil {
		return fmt.Errorf("no answer from %s: %w", l.Addr, context.Cause(ctx))
	}
	return fmt.Errorf("at %s: %w", l.Addr, err)
}

func (l *Link) connect() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		ctx, cancel := context.WithCancel(l.cluster.ctx)
		conn := &connection{sarama.NewBroker(l.Addr), Bound(ctx, *l.cluster.conf), cancel}
		context.AfterFunc(ctx, func() { _ = conn.broker.Close() }) // it fails only if it is closed
		l.open = conn
	}
	return l.open
}

func (l *Link) drop(conn *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn.close()
	if l.open == conn {
		l.open = nil
	}
}

// Close ends the connection. A further request makes another.
func (l *Link) Close() { l.drop(l.connect()) }

// Answered reports whether err is a broker's own answer.
func Answered(err error) bool {
	_, answered := errors.AsType[sarama.KError](err)
	return answered
}

// Refusal turns an answer's code into an error, or nil.
func Refusal(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}
