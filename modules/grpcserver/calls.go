package grpcserver

import (
	"context"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/inflight"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// TurnAway returns UNAVAILABLE, with a trailer that tells the client module to
// try another instance. Return it from a handler only for a call that has had
// no effect, such as one that a full pool refused.
func TurnAway(ctx context.Context) error {
	_ = grpc.SetTrailer(ctx, metadata.Pairs(wire.SafeToResend, "true")) // it fails only if the call is over
	return status.Error(codes.Unavailable, "not executed; send it to another instance")
}

// calls counts what the server is serving. Its interceptors are the first in the chain.
type calls struct {
	container *lifecycle.Container
	arrived   func()
	gate      *inflight.Gate
	told      context.Context // ends when the wait is over
	tell      context.CancelFunc
}

func newCalls(c *lifecycle.Container) *calls {
	told, tell := context.WithCancel(context.Background())
	return &calls{container: c, arrived: c.Watch(name), gate: inflight.New(), told: told, tell: tell}
}

func (c *calls) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
	err = c.serve(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		reply, err = next(ctx, req)
		return err
	})
	return reply, err
}

func (c *calls) stream(service any, ss grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return c.serve(ss.Context(), info.FullMethod, func(ctx context.Context) error {
		if isProbe(info.FullMethod) { // a health watch, the app's own too, never ends by itself
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(c.told, cancel)()
		}
		return next(service, stream{ss, ctx})
	})
}

func (c *calls) serve(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	if !isProbe(method) {
		c.arrived()
	}
	if !c.gate.Enter() {
		return TurnAway(ctx)
	}
	defer c.gate.Leave()
	defer func() {
		if p := recover(); p != nil { // it would end the process, and all work in flight
			c.container.Logger().Error("panic", "step", name, "method", method, "panic", p, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "internal error")
		}
		if c.container.Withdrawn() {
			_ = grpc.SetTrailer(ctx, metadata.Pairs(wire.Closing, "true"))
		}
	}()
	return handle(lifecycle.WithStopping(ctx, c.told.Done()))
}

func isProbe(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

type stream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s stream) Context() context.Context { return s.ctx }
