package kafka

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

var errDisconnected = errors.New("the connection to Kafka was closed by the stop")

// A dialer keeps hold of sarama's connections. No call in sarama takes a
// context, so closing them is the only way to end one that is blocked.
type dialer struct {
	dial   func(network, addr string) (net.Conn, error)
	closed context.Context
	cancel context.CancelFunc

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// withDialer returns a copy of conf that connects through a new dialer, and
// whose retries no longer pause once that is closed.
func withDialer(conf sarama.Config) (*sarama.Config, *dialer) {
	d := &dialer{conns: map[*conn]struct{}{}}
	d.closed, d.cancel = context.WithCancel(context.Background())
	direct := net.Dialer{Timeout: conf.Net.DialTimeout, KeepAlive: conf.Net.KeepAlive, LocalAddr: conf.Net.LocalAddr}
	d.dial = func(network, addr string) (net.Conn, error) { return direct.DialContext(d.closed, network, addr) }
	if proxy := conf.Net.Proxy; proxy.Enable {
		d.dial = proxy.Dialer.Dial
	}
	conf.Net.Proxy.Enable, conf.Net.Proxy.Dialer = true, d
	conf.Metadata.Retry.BackoffFunc = d.untilClosed(conf.Metadata.Retry.BackoffFunc, conf.Metadata.Retry.Backoff)
	conf.Producer.Retry.BackoffFunc = d.untilClosed(conf.Producer.Retry.BackoffFunc, conf.Producer.Retry.Backoff)
	return &conf, d
}

type backoffFunc = func(retries, maxRetries int) time.Duration

func (d *dialer) untilClosed(custom backoffFunc, fixed time.Duration) backoffFunc {
	return func(retries, maxRetries int) time.Duration {
		switch {
		case d.closed.Err() != nil:
			return 0
		case custom != nil:
			return custom(retries, maxRetries)
		}
		return fixed
	}
}

func (d *dialer) Dial(network, addr string) (net.Conn, error) {
	if d.closed.Err() != nil {
		return nil, errDisconnected
	}
	raw, err := d.dial(network, addr)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Err() != nil {
		_ = raw.Close()
		return nil, errDisconnected
	}
	c := &conn{Conn: raw, dialer: d}
	d.conns[c] = struct{}{}
	return c, nil
}

// interrupt fails the requests in flight. sarama may connect again.
func (d *dialer) interrupt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for c := range d.conns {
		_ = c.Conn.Close()
	}
	clear(d.conns)
}

// close fails the requests in flight and all later ones.
func (d *dialer) close() {
	d.cancel()
	d.interrupt()
}

type conn struct {
	net.Conn
	dialer *dialer
}

func (c *conn) Close() error {
	c.dialer.mu.Lock()
	delete(c.dialer.conns, c)
	c.dialer.mu.Unlock()
	return c.Conn.Close()
}
