package redis

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer stands before the client's own dialer.
type dialer struct {
	next    dialFunc
	opened  chan struct{} // closed once dialling is allowed
	open    func()
	failure atomic.Pointer[error] // of the latest dial, nil if it succeeded
}

// newDialer wraps the dialer in opts. With idle connections asked for, go-redis
// dials while it constructs the client; those dials wait for open, which
// comes with the start or the first command.
func newDialer(opts *redis.UniversalOptions) *dialer {
	d := &dialer{next: opts.Dialer, opened: make(chan struct{})}
	if d.next == nil {
		d.next = redis.NewDialer(&redis.Options{DialTimeout: opts.DialTimeout, TLSConfig: opts.TLSConfig})
	}
	d.open = sync.OnceFunc(func() { close(d.opened) })
	if opts.MinIdleConns == 0 && opts.PipelineMinIdleConns == 0 {
		d.open()
	}
	return d
}

func (d *dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	select {
	case <-d.opened:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, err := d.next(ctx, network, addr)
	if err == nil {
		d.failure.Store(nil)
	} else if ctx.Err() == nil {
		d.failure.Store(&err)
	}
	return watched(conn), err
}

// lastFailure gives the cause that go-redis, retrying on its own, has yet to return.
func (d *dialer) lastFailure() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func refuse(err error) dialFunc {
	return func(context.Context, string, string) (net.Conn, error) { return nil, err }
}
