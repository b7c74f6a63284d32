// Package beacon is an invented module: a server on a port of its own, with a backend.
package beacon

import (
	"context"
	"log/slog"
	"net"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

// Config is the section beacon.
type Config struct {
	Addr  string
	Addrs []string
}

// Module adds the step "beacon".
func Module() fx.Option {
	return fx.Options(config.Provide("beacon", Config{}), fx.Invoke(func(c *lifecycle.Container, cfg Config) {
		var l net.Listener
		c.Append(lifecycle.Hook{
			Name: "beacon", Stage: lifecycle.Server,
			OnStart: func(context.Context) (err error) {
				slog.Info("beacon lit", "addr", cfg.Addr, "backend", cfg.Addrs[0])
				l, err = net.Listen("tcp", cfg.Addr)
				return err
			},
			OnStop: func(context.Context) error { return l.Close() },
		})
	}))
}
