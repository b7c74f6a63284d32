package grpcwatch_test

import (
	"context"
	"net"
	"testing"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/grpcwatch"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
)

func NewServer(lc fx.Lifecycle, l net.Listener) *grpc.Server {
	server := grpc.NewServer(grpcwatch.Option(lc))
	lc.Append(fx.StartStopHook(func() { go func() { _ = server.Serve(l) }() }, server.GracefulStop))
	return server
}

// serve returns an app with a server of its own, and a function that calls that.
func serve(t *testing.T, maxWait string) (*apptest.App, func() error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	apptest.Check(t, err)
	app := apptest.Start(t, fx.Provide(NewServer, func() net.Listener { return l }), lifecycle.Assign(NewServer, lifecycle.Server),
		rpctest.Serve(func(context.Context, string) (string, error) { return "", nil }),
		config.Set("shutdown.timeout", "1h"), config.Set("shutdown.wait.max", maxWait), config.Set("shutdown.wait.quiet", "500ms"))
	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	apptest.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return app, func() error { _, err := rpctest.Call(t.Context(), conn, ""); return err }
}

func TestTheWaitEndsWhenTheCallersOfAnAppsOwnServerHaveLeft(t *testing.T) {
	app, call := serve(t, "30m")
	apptest.Check(t, call())
	stopped := app.HaltLater()
	apptest.Check(t, call())
	apptest.Check(t, stopped())
	if callers := app.Container.Callers(); len(callers) != 1 || callers[0].Addr != "127.0.0.1" || callers[0].State != lifecycle.CallerLeft {
		t.Errorf("got the callers %+v", callers)
	}
}

func TestACallerThatHoldsItsConnectionDoesNotSpoilTheStop(t *testing.T) {
	app, call := serve(t, "1s")
	apptest.Check(t, call())
	stopped := app.HaltLater()
	for err := error(nil); err == nil; {
		err = call()
	}
	apptest.Check(t, stopped())
	if callers := app.Container.Callers(); len(callers) != 1 {
		t.Errorf("got the callers %+v", callers)
	}
}
