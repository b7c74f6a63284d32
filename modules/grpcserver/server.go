package grpcserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/stats"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/rpcwatch"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

type server struct {
	container *lifecycle.Container
	cfg       Config
	grpc      *grpc.Server
	calls     *calls
	listener  *listener
	tls       *tls.Config // set by start
}

func newServer(c *lifecycle.Container, cfg Config, own []grpc.ServerOption, w watchers.In) *server {
	l := &listener{open: map[net.Addr]*conn{}}
	s := &server{container: c, cfg: cfg, listener: l, calls: newCalls(c, l)}
	creds := insecure.NewCredentials()
	if cfg.TLS != (config.TLS{}) { // the files are read at the start
		loaded := func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.tls, nil }
		creds = credentials.NewTLS(&tls.Config{GetConfigForClient: loaded})
	}
	options := []grpc.ServerOption{
		grpc.Creds(framing{creds}), grpc.ChainUnaryInterceptor(s.calls.unary), grpc.ChainStreamInterceptor(s.calls.stream),
		// Dubbo pings an idle connection each minute, which by default gRPC answers by closing it.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
	}
	s.calls.record = rpcwatch.Timer(w.Metrics, "server")
	if w.Tracer != nil {
		options = append(options, grpc.StatsHandler(w.Tracer.GRPCServer().(stats.Handler)))
	}
	s.grpc = grpc.NewServer(append(options, own...)...)
	return s
}

func (s *server) start(ctx context.Context) (err error) {
	if s.tls, err = s.cfg.TLS.Server(); err != nil {
		return err
	}
	// Registering a service twice ends the process.
	services := s.grpc.GetServiceInfo()
	if _, has := services[grpc_health_v1.Health_ServiceDesc.ServiceName]; !has {
		grpc_health_v1.RegisterHealthServer(s.grpc, &health{container: s.container, services: services})
	}
	if _, has := services[grpc_reflection_v1.ServerReflection_ServiceDesc.ServiceName]; !has && s.cfg.Reflection {
		reflection.Register(s.grpc)
	}
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", s.cfg.Addr)
	if err != nil {
		return fmt.Errorf("%w; the setting is grpc.addr", err)
	}
	s.listener.Listener = tcp
	s.container.Logger().Info("serving gRPC", "addr", tcp.Addr().String(), "tls", s.tls != nil)
	go func() {
		if err := s.grpc.Serve(s.listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.container.Fail(fmt.Errorf("serve gRPC: %w", err))
		}
	}()
	return nil
}

func (s *server) addr() net.Addr { return s.listener.Addr() }

func (s *server) stop(ctx context.Context) error {
	defer s.listener.Close() // in case Serve has not begun
	s.calls.tell()
	s.listener.drain()
	s.grpc.GracefulStop()
	if ctx.Err() != nil {
		return errors.New("calls or connections were still open; a stream should end when lifecycle.Stopping(ctx) is closed")
	}
	return nil
}

// force closes the connections, which cancels their calls. Server.Stop would
// wait behind GracefulStop for a handler that ignores that.
func (s *server) force() {
	s.calls.gate.Abandon()
	s.listener.cut()
}
