// Package grpcserver serves gRPC, and loses no call that it has accepted when
// the service stops.
//
// From the signal on, it serves as usual, but asks callers to reconnect, and its
// health service answers NOT_SERVING. After the wait it finishes what it has. Streams
// should end when lifecycle.Stopping(stream.Context()) is closed.
package grpcserver

import (
	"fmt"
	"net"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

const name = "grpc" // of the step, and of the settings' section

// Config is the "grpc" section of the settings.
type Config struct {
	Addr string `yaml:"addr"`
	// Reflection lets any caller list the services and their messages.
	Reflection bool       `yaml:"reflection"`
	TLS        config.TLS `yaml:"tls"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if _, _, err := net.SplitHostPort(c.Addr); err != nil {
		return fmt.Errorf(`addr is %q; write it as ":9090" or "127.0.0.1:9090"`, c.Addr)
	}
	return nil
}

// Module provides a [*grpc.Server] to register services on, and serves it. If
// the app provides a []grpc.ServerOption, with its interceptors for one, the
// server gets those. Its section and its step are "grpc".
func Module() fx.Option {
	return fx.Module(name,
		need.Lifecycle("grpcserver"),
		fx.Provide(provide),
		fx.Invoke(func(*grpc.Server) {}),
	)
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	Options   []grpc.ServerOption `optional:"true"`
}

func provide(p params, w watchers.In) (*grpc.Server, error) {
	cfg := Config{Addr: ":9090"}
	if err := p.Source.Decode(name, &cfg); err != nil {
		return nil, err
	}
	s := newServer(p.Container, cfg, p.Options, w)
	p.Container.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Server,
		Independent: true,
		OnStart:     s.start,
		OnStop:      s.stop,
		Force:       s.force,
		Work:        s.calls.gate.Work,
		Takes:       s.calls.meter.Takes,
		Addr:        s.addr,
		Listens:     cfg.Addr,
		Check:       func([]lifecycle.Status) error { _, err := cfg.TLS.Server(); return err },
		TLS:         func() bool { return s.tls != nil },
	})
	return s.grpc, nil
}
