// Package admin serves probes and metrics on a port of their own. It starts
// first and stops last, so both the start and the stop can be watched.
//
//	/livez         200 for as long as the process serves
//	/readyz        200 from the end of the start until the signal, else 503
//	/withdraw      POST: leave the registries and readiness, and keep running
//	/restore       POST: return to them
//	/kafka/consumer/NAME/redrive  POST: send dead letters back
//	/metrics       Prometheus: the lifecycle's metrics and the app's
//	/plan          the stop's plan, as JSON
//	/progress      how far each step of a stop has come, as JSON
//	/debug/pprof/  only with admin.pprof
package admin

import (
	"fmt"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/action"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
)

const name = "admin" // of the step, and of the settings' section

// Config is the "admin" section of the settings.
type Config struct {
	Addr string `yaml:"addr"`
	// Token is demanded by the routes that change state. Without one they answer
	// only on loopback.
	Token config.Secret `yaml:"token"`
	// Pprof serves Go's profiles to anyone who can reach Addr.
	Pprof bool       `yaml:"pprof"`
	TLS   config.TLS `yaml:"tls"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if _, _, err := net.SplitHostPort(c.Addr); err != nil {
		return fmt.Errorf(`addr is %q; write it as ":8081" or "127.0.0.1:8081"`, c.Addr)
	}
	return nil
}

// Module adds the step "admin". /metrics includes the app's
// [prometheus.Gatherer] if it provides one, and else the default registry.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), fx.Invoke(install))
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	Gatherer  prometheus.Gatherer `optional:"true"`
}

func install(p params, offered action.All, figures metric.All) error {
	cfg := Config{Addr: ":8081"}
	if err := p.Source.Decode(name, &cfg); err != nil {
		return err
	}
	if p.Gatherer == nil {
		p.Gatherer = prometheus.DefaultGatherer
	}
	s := newServer(p.Container, cfg, routes(p.Container, cfg, metricsHandler(p.Container, p.Gatherer, figures.Sources), offered.Actions))
	p.Container.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Monitor,
		Independent: true,
		OnStart:     s.start,
		OnStop:      s.stop,
		Addr:        s.addr,
		Listens:     s.config.Addr,
		Check:       func([]lifecycle.Status) error { _, err := s.config.TLS.Server(); return err },
	})
	return nil
}
