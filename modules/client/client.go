package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/inflight"
	"github.com/lastcall/lastcall/modules/internal/watchers"
	"github.com/lastcall/lastcall/modules/registry"
)

// A call that fails with one of these was not sent. Test for them with
// errors.Is; over gRPC their code is UNAVAILABLE.
var (
	// ErrNoInstance means that no instance of the service is listed.
	ErrNoInstance = errors.New("no instance is listed")
	// ErrClosed means that the client has stopped.
	ErrClosed = errors.New("the client has stopped")
)

// A refusal is one of those errors, for one service.
type refusal struct{ error }

func (r refusal) Unwrap() error              { return r.error }
func (r refusal) GRPCStatus() *status.Status { return status.New(codes.Unavailable, r.Error()) }

type client struct {
	name, key string
	cfg       Config
	registry  registry.Registry // nil for a fixed list
	roster    roster
	calls     *inflight.Gate

	forced context.Context
	cancel context.CancelFunc // ends forced, and with it every HTTP call

	http        *http.Client
	transport   *http.Transport
	dialOptions []grpc.DialOption
	watching    []grpc.DialOption // for metrics and traces
	rpc         *rpc              // nil unless the app takes the gRPC connection
	unsubscribe func()            // set by start
}

func newClient(name string, src *config.Source, registries []registry.Registry, w watchers.In) (c *client, err error) {
	c = &client{
		name: name, key: "client." + name, calls: inflight.New(), unsubscribe: func() {},
		cfg: Config{Service: name, Retries: 2, ConnectTimeout: 2 * time.Second},
	}
	if err := src.Decode(c.key, &c.cfg); err != nil {
		return nil, err
	}
	if c.registry, err = c.cfg.choose(c.key, registries); err != nil {
		return nil, err
	}
	c.roster.warmup = c.cfg.Warmup
	c.forced, c.cancel = context.WithCancel(context.Background())
	c.transport, c.http = newTransport(c.cfg), &http.Client{Transport: c.observe(w)}
	src.Apply(c.key, c.transport)
	src.Apply(c.key, c.http)
	src.Apply(c.key, &c.dialOptions)
	return c, nil
}

func (c *client) start(ctx context.Context) error {
	secure, err := c.cfg.TLS.Client()
	if err != nil {
		return err
	}
	if secure != nil {
		secure.ServerName = cmp.Or(secure.ServerName, c.cfg.Service)
		c.transport.TLSClientConfig = secure.Clone()
	}
	if err := replaceHTTP2(c.transport); err != nil {
		return err
	}
	if c.rpc != nil {
		c.rpc.tls.Store(secure)
	}
	if c.registry == nil {
		var fixed []registry.Instance
		for _, addr := range c.cfg.Addrs {
			fixed = append(fixed, registry.Instance{Addr: addr, GRPCAddr: addr, Weight: 1})
		}
		c.update(fixed)
	} else if c.unsubscribe, err = c.registry.Watch(ctx, c.cfg.Service, c.update); err != nil {
		return err
	}
	if c.rpc != nil {
		c.rpc.conn.Connect()
	}
	return nil
}

func (c *client) update(listed []registry.Instance) {
	if instances := c.roster.update(listed); c.rpc != nil {
		c.rpc.update(instances)
	}
}

func (c *client) stop(ctx context.Context) error {
	defer c.close()
	defer c.unsubscribe()
	c.calls.Close()
	if ctx.Err() != nil {
		return errors.New("calls were still pending; close each response's body, and end each stream")
	}
	return nil
}

func (c *client) force() {
	c.calls.Abandon()
	c.close()
}

func (c *client) close() {
	c.cancel()
	if c.transport.CloseIdleConnections(); c.rpc != nil {
		c.rpc.conn.Close()
	}
}

func (c *client) refuse(reason error) error {
	return refusal{fmt.Errorf("call %s: %w", c.cfg.Service, reason)}
}

// again reports whether a call that has failed on the instances in tried gets
// another attempt. If no other instance is left, it first pauses.
func (c *client) again(ctx context.Context, tried []*instance) bool {
	if len(tried) > c.cfg.Retries {
		return false
	}
	if len(tried) >= len(c.roster.instances()) {
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(len(tried)) * 100 * time.Millisecond):
		}
	}
	return ctx.Err() == nil
}
