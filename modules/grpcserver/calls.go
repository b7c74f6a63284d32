package grpcserver

import (
	"context"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/inflight"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/pace"
	"github.com/lastcall/lastcall/modules/internal/rpcwatch"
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
	listener  *listener
	arrived   func(lifecycle.Caller)
	record    rpcwatch.Record // nil without metrics
	meter     pace.Meter
	turn      atomic.Uint32
	gate      *inflight.Gate
	told      context.Context // ends when the wait is over
	tell      context.CancelFunc
}

func newCalls(c *lifecycle.Container, l *listener) *calls {
	told, tell := context.WithCancel(context.Background())
	return &calls{container: c, listener: l, arrived: c.WatchCallers(name), gate: inflight.New(), told: told, tell: tell}
}

func (c *calls) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
	if c.record != nil {
		defer func(began time.Time) { c.record("", info.FullMethod, began, err) }(time.Now())
	}
	err = c.serve(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		reply, err = next(ctx, req)
		return err
	})
	return reply, err
}

func (c *calls) stream(service any, ss grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
	if c.record != nil {
		method := info.FullMethod
		if service == nil { // for a grpc.UnknownServiceHandler, under any name that the caller likes
			method = metric.Other
		}
		defer func(began time.Time) { c.record("", method, began, err) }(time.Now())
	}
	return c.serve(ss.Context(), info.FullMethod, func(ctx context.Context) error {
		if !wire.IsStandard(info.FullMethod) {
			return next(service, stream{ss, ctx})
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.told, cancel)()
		return next(service, interruptible{stream{ss, ctx}})
	})
}

func (c *calls) serve(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	isTraffic := !wire.IsStandard(method)
	if isTraffic {
		c.note(ctx)
	}
	if !c.gate.Enter() {
		return TurnAway(ctx)
	}
	defer func() {
		leave := c.gate.Leave
		if p := recover(); p != nil { // it would end the process, and all work in flight
			c.container.Logger().Error("panic", "step", name, "method", method, "panic", p, "stack", string(debug.Stack()))
			err, leave = status.Error(codes.Internal, "internal error"), c.gate.Fail
		}
		if status.Code(err) == codes.Unimplemented && strings.HasPrefix(status.Convert(err).Message(), wire.Unexported) {
			err = status.Error(codes.Unimplemented, "from a provider: "+status.Convert(err).Message()) // or our client would take this call as not run
		}
		if c.container.Withdrawn() {
			_ = grpc.SetTrailer(ctx, metadata.Pairs(wire.Closing, "true"))
		}
		leave()
	}()
	ctx = lifecycle.WithStopping(ctx, c.told.Done())
	if isTraffic {
		if lap := c.meter.Begin(ctx, c.turn.Add(1)); lap != nil {
			defer lap.End()
			return handle(lap)
		}
	}
	return handle(ctx)
}

// failsOverKey is wire.FailsOver as gRPC has it, which spares each call a search.
var failsOverKey = strings.ToLower(wire.FailsOver)

// note tells the wait of a call and, once the service is withdrawn, asks its caller to move.
func (c *calls) note(ctx context.Context) {
	from, _ := peer.FromContext(ctx) // a server's calls always have one
	userAgent, failsOver := metadata.ValueFromIncomingContext(ctx, "user-agent"), metadata.ValueFromIncomingContext(ctx, failsOverKey)
	c.arrived(wire.Caller(from.LocalAddr, from.Addr, userAgent, failsOver))
	if c.container.Withdrawn() {
		c.listener.move(from.Addr)
	}
}
