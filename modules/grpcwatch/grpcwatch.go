// Package grpcwatch lets an app's own gRPC server report its callers, so that the
// wait can end as soon as they have left.
package grpcwatch

import (
	"context"
	"strings"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// Option is for one server, whose hook has the Server stage. It leaves the server's
// interceptors alone. Health checks and reflection are not callers.
func Option(lc fx.Lifecycle) grpc.ServerOption {
	return grpc.StatsHandler(handler{lifecycle.NewWatcher(lc)})
}

type handler struct{ watcher lifecycle.Watcher }

func (h handler) HandleRPC(_ context.Context, event stats.RPCStats) {
	if call, ok := event.(*stats.InHeader); ok && !wire.IsStandard(call.FullMethod) {
		caller := wire.Caller(call.LocalAddr, call.RemoteAddr, call.Header["user-agent"], call.Header[strings.ToLower(wire.FailsOver)])
		caller.Held = true
		h.watcher.Arrived(caller)
	}
}

func (handler) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (handler) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (handler) HandleConn(context.Context, stats.ConnStats)                       {}
