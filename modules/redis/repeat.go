package redis

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"
)

// newClient builds a client that repeats only what is safe to repeat. go-redis
// would repeat any command, so its retries are turned off, and a repeater
// makes the MaxRetries that opts asks for. The first hooks see a command once,
// however many attempts it takes.
func newClient(opts redis.UniversalOptions, first ...redis.Hook) redis.UniversalClient {
	retries := opts.MaxRetries
	if opts.MasterName != "" && (opts.IsClusterMode || opts.RouteByLatency || opts.RouteRandomly) {
		retries = 0 // Here go-redis takes MaxRetries for MaxRedirects, and the nodes make none.
	} else {
		opts.MaxRetries = -1
	}
	client := redis.NewUniversalClient(&opts)
	for _, hook := range first {
		client.AddHook(hook)
	}
	switch client := client.(type) {
	case *redis.Client:
		client.AddHook(repeater{cmp.Or(retries, defaultRetries), client.Options()})
	case *redis.ClusterClient:
		client.AddHook(ledgerKeeper{})
		client.OnNewNode(func(node *redis.Client) { node.AddHook(repeater{retries, node.Options()}) })
	}
	return client
}

// defaultRetries is go-redis's for one server. Its default for a cluster's node is none.
const defaultRetries = 3

// A repeater is a hook on the client of one server. It repeats reads, and what
// has not run. On a cluster's node it also holds back what the cluster's client
// sends again although it may have run; see ledger.
type repeater struct {
	retries int
	opts    *redis.Options
}

// DialHook reports a connection that breaks during its TLS handshake, or the
// lookup of the master, as the failed dial that it is.
func (r repeater) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if isBroken(err) && !failedAt("dial", err) {
			err = &net.OpError{Op: "dial", Net: network, Err: err}
		}
		return conn, err
	}
}

func (r repeater) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !isWork(cmd) {
			err := next(ctx, cmd)
			noteHello(ctx, cmd, err)
			return err
		}
		ledger := ledgerOf(ctx)
		if err := ledger.failure(cmd); err != nil {
			return err
		}
		last := r.repeat(ctx,
			func(ctx context.Context) error { return next(ctx, cmd) },
			func(o outcome) bool { return o.commandRepeatable(cmd) })
		if ledger != nil && last.err != nil && !last.commandRepeatable(cmd) {
			ledger.settle(cmd, last.err)
		}
		return last.err
	}
}

func (r repeater) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !hasWork(cmds) {
			return next(ctx, cmds)
		}
		if ledger := ledgerOf(ctx); ledger != nil {
			return ledger.send(ctx, cmds, next)
		}
		return r.repeat(ctx,
			func(ctx context.Context) error { return sendAfresh(ctx, cmds, next) },
			func(o outcome) bool { return o.pipelineRepeatable(cmds) }).err
	}
}

// sendAfresh first clears the errors of an earlier attempt. go-redis would keep
// them for commands whose replies are lost, which would then seem not to have run.
func sendAfresh(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
	for _, cmd := range cmds {
		cmd.SetErr(nil)
	}
	return send(ctx, cmds)
}

// repeat returns the outcome of the last attempt.
func (r repeater) repeat(ctx context.Context, send func(context.Context) error, safe func(outcome) bool) outcome {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 2 * r.opts.MinRetryBackoff, MaxInterval: r.opts.MaxRetryBackoff, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for left := r.retries; ; left-- {
		o := attempt(ctx, send)
		if o.err == nil || left <= 0 || !o.passing() || !safe(o) {
			return o
		}
		select {
		case <-ctx.Done():
			o.err = ctx.Err()
			return o
		case <-time.After(min(pauses.NextBackOff(), r.opts.MaxRetryBackoff)):
		}
	}
}

type outcomeKey struct{}

func attempt(ctx context.Context, send func(context.Context) error) outcome {
	var o outcome
	o.err = send(context.WithValue(ctx, outcomeKey{}, &o))
	return o
}

// noteHello tells an attempt how the setup of its new connection began. go-redis
// sends HELLO through the hooks, with the context of the command that waits.
func noteHello(ctx context.Context, cmd redis.Cmder, err error) {
	if o, ok := ctx.Value(outcomeKey{}).(*outcome); ok && cmd.Name() == "hello" {
		o.helloLost = isBroken(err)
	}
}
