package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
)

var errDisconnected = errors.New("the connection to Kafka was given up")

// A dialer keeps hold of sarama's connections. No call in sarama takes a
// context, so closing them is the only way to end one that is blocked.
type dialer struct {
	dial  func(network, addr string) (net.Conn, error)
	ctx   context.Context
	reads atomic.Int64 // that brought something, on any connection

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Bound returns a copy of conf whose connections all end with ctx.
func Bound(ctx context.Context, conf sarama.Config) *sarama.Config {
	bound, _ := withDialer(ctx, conf)
	return bound
}

func withDialer(ctx context.Context, conf sarama.Config) (*sarama.Config, *dialer) {
	d := &dialer{ctx: ctx, conns: map[*conn]struct{}{}}
	direct := net.Dialer{Timeout: conf.Net.DialTimeout, KeepAlive: conf.Net.KeepAlive, LocalAddr: conf.Net.LocalAddr}
	d.dial = func(network, addr string) (net.Conn, error) { return direct.DialContext(ctx, network, addr) }
	if proxy := conf.Net.Proxy; proxy.Enable {
		d.dial = proxy.Dialer.Dial
	}
	conf.Net.Proxy.Enable, conf.Net.Proxy.Dialer = true, d
	context.AfterFunc(ctx, d.interrupt)
	return &conf, d
}

func (d *dialer) Dial(network, addr string) (net.Conn, error) {
	if d.ctx.Err() != nil {
		return nil, errDisconnected
	}
	raw, err := d.dial(network, addr)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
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

type conn struct {
	net.Conn
	dialer *dialer
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.dialer.reads.Add(1)
	}
	return n, err
}

func (c *conn) Close() error {
	c.dialer.mu.Lock()
	delete(c.dialer.conns, c)
	c.dialer.mu.Unlock()
	return c.Conn.Close()
}
