package grpcserver_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	pb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
	"github.com/lastcall/lastcall/test/tier"
)

var check = apptest.Check

func echo(_ context.Context, text string) (string, error) { return text, nil }

func serve(t *testing.T, h rpctest.Handler, opts ...fx.Option) (*apptest.App, *grpc.ClientConn) {
	app := apptest.Start(t, grpcserver.Module(), rpctest.Serve(h), fx.Options(opts...))
	return app, dial(t, app, insecure.NewCredentials())
}

func dial(t *testing.T, app *apptest.App, creds credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(app.Container.Addr("grpc").String(), grpc.WithTransportCredentials(creds))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func step(app *apptest.App) lifecycle.StepReport {
	report, _ := app.Container.Report()
	s, _ := report.Step("grpc")
	return s
}

func TestCallsAndStreamsInFlightAreToldAndFinish(t *testing.T) {
	t.Parallel()
	begun := make(chan struct{}, 2)
	app, conn := serve(t, func(ctx context.Context, text string) (string, error) {
		begun <- struct{}{}
		<-lifecycle.Stopping(ctx)
		return text, ctx.Err()
	})
	end, err := rpctest.Open(t.Context(), conn)
	check(t, err)
	answer := make(chan error, 1)
	go func() {
		_, err := rpctest.Call(t.Context(), conn, "tea")
		answer <- err
	}()
	<-begun
	<-begun
	_, err = app.Halt()
	check(t, errors.Join(err, <-answer))
	if err := end(); !errors.Is(err, io.EOF) || step(app).Finished != 2 {
		t.Errorf("the stream ended with %v, and the step is %+v", err, step(app))
	}
}

func TestDuringTheWaitCallsSucceedAndSayThatItIsClosing(t *testing.T) {
	t.Parallel()
	resume := make(chan struct{})
	app, conn := serve(t, echo, fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "pause", Stage: lifecycle.Registry, OnStop: func(context.Context) error { <-resume; return nil }})
	}))
	look := func(want pb.HealthCheckResponse_ServingStatus, closing int) {
		t.Helper()
		var trailer metadata.MD
		_, err := rpctest.Call(t.Context(), conn, "tea", grpc.Trailer(&trailer))
		check(t, err)
		state, err := pb.NewHealthClient(conn).Check(t.Context(), &pb.HealthCheckRequest{Service: "grpc.testing.TestService"})
		if state.GetStatus() != want || len(trailer["lastcall-closing"]) != closing {
			t.Errorf("got %v, %v and the trailer %v; want %v", state, err, trailer, want)
		}
	}
	look(pb.HealthCheckResponse_SERVING, 0)
	wait := app.HaltLater()
	look(pb.HealthCheckResponse_NOT_SERVING, 1)
	close(resume)
	check(t, wait())
}

func TestAHealthWatchDoesNotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	own := fx.Invoke(func(s *grpc.Server) { pb.RegisterHealthServer(s, health.NewServer()) })
	for last, option := range map[pb.HealthCheckResponse_ServingStatus]fx.Option{
		pb.HealthCheckResponse_NOT_SERVING: fx.Options(),
		pb.HealthCheckResponse_SERVING:     own,
	} {
		app, conn := serve(t, echo, option)
		watch, err := pb.NewHealthClient(conn).Watch(t.Context(), new(pb.HealthCheckRequest))
		check(t, err)
		seen, err := watch.Recv()
		check(t, err)
		_, err = app.Halt()
		check(t, err)
		for next, err := watch.Recv(); err == nil; next, err = watch.Recv() {
			seen = next
		}
		if seen.GetStatus() != last {
			t.Errorf("the watch last saw %v, want %v", seen, last)
		}
	}
}

func TestASilentConnectionDoesNotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	app, _ := serve(t, echo)
	silent, err := net.Dial("tcp", app.Container.Addr("grpc").String())
	check(t, err)
	defer silent.Close()
	_, err = silent.Read(make([]byte, 1)) // the server's settings: the handshake has begun
	check(t, err)
	_, err = app.Halt()
	check(t, err)
}

func TestAStuckHandlerIsForcedAndTheStoreStillCloses(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	release, closed := make(chan struct{}), make(chan struct{})
	defer close(release)
	app, conn := serve(t, func(context.Context, string) (string, error) { <-release; return "", nil },
		config.Set("shutdown.timeout", "3s"),
		fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error { close(closed); return nil }})
		}))
	end, err := rpctest.Open(t.Context(), conn)
	check(t, err)
	_, err = app.Halt()
	apptest.WantError(t, err, "grpc")
	<-closed
	if err := end(); status.Code(err) != codes.Unavailable || step(app).Abandoned != 1 {
		t.Errorf("the stream ended with %v, and the step is %+v", err, step(app))
	}
}

func TestTheAppsInterceptorsRunAndAPanicFailsOneCall(t *testing.T) {
	t.Parallel()
	_, conn := serve(t, echo, fx.Supply([]grpc.ServerOption{grpc.ChainUnaryInterceptor(
		func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if len(metadata.ValueFromIncomingContext(ctx, "user")) == 0 {
				panic("no user")
			}
			return next(ctx, req)
		})}))
	if _, err := rpctest.Call(t.Context(), conn, "tea"); status.Code(err) != codes.Internal {
		t.Errorf("got %v, want INTERNAL", err)
	}
	_, err := rpctest.Call(metadata.AppendToOutgoingContext(t.Context(), "user", "a"), conn, "tea")
	check(t, err)
}

func TestTLSWithAnAuthorityDemandsACertificate(t *testing.T) {
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	files := config.TLS{CAFile: ca, CertFile: cert, KeyFile: key}
	app, _ := serve(t, echo, config.Adjust("grpc", func(c *grpcserver.Config) { c.TLS = files }))
	for own, admitted := range map[config.TLS]bool{files: true, {CAFile: ca}: false} {
		secure, err := own.Client()
		check(t, err)
		if _, err := rpctest.Call(t.Context(), dial(t, app, credentials.NewTLS(secure)), "tea"); (err == nil) != admitted {
			t.Errorf("with %+v: %v", own, err)
		}
	}
}

func TestAPortThatIsTakenNamesTheSetting(t *testing.T) {
	t.Parallel()
	first, _ := serve(t, echo)
	second := apptest.New(t, grpcserver.Module(), config.Set("grpc.addr", first.Container.Addr("grpc").String()))
	apptest.WantError(t, second.Start(t.Context()), "in use", "grpc.addr")
}

func TestTwentyCyclesLeaveNothingBehind(t *testing.T) {
	apptest.NoLeaks(t)
	for range 20 {
		app, conn := serve(t, echo)
		_, err := rpctest.Call(t.Context(), conn, "tea")
		check(t, err)
		_, err = app.Halt()
		check(t, err)
	}
}
