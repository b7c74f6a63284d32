// Package admin serves probes and metrics on a port of their own. It starts
// first and stops last, so both the start and the stop can be watched.
//
//	/livez         200 for as long as the process serves
//	/startz        200 once the start is over
//	/readyz        200 from then until the signal, while the [Checks] pass; else 503
//	/settings      each setting and where it came from, without secrets
//	/log/level/LEVEL  POST: change the level of the logging module
//	/withdraw      POST: leave the registries and readiness, and keep running
//	/restore       POST: return to them
//	/kafka/consumer/NAME/redrive  POST: send dead letters back
//	/metrics       Prometheus: the modules' metrics and the app's
//	/plan          the stop's plan, as JSON
//	/progress      how far each step of a stop has come, as JSON
//	/debug/pprof/  only with admin.pprof
package admin

import (
	"errors"
	"fmt"
	"net"
	"time"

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
	Pprof bool `yaml:"pprof"`
	// CheckTimeout is how long each of the [Checks] has. Keep it below the probe's own limit.
	CheckTimeout time.Duration `yaml:"check_timeout"`
	TLS          config.TLS    `yaml:"tls"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if _, _, err := net.SplitHostPort(c.Addr); err != nil {
		return fmt.Errorf(`addr is %q; write it as ":8081" or "127.0.0.1:8081"`, c.Addr)
	}
	if c.CheckTimeout <= 0 {
		return errors.New("check_timeout must be more than 0")
	}
	return nil
}

// Module adds the step "admin", and provides *[Checks]. /metrics includes the app's
// [prometheus.Gatherer] or *[prometheus.Registry] if it provides one, and else the default registry.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name),
		fx.Provide(fx.Private, readConfig),
		fx.Provide(newRegistry, func(r *registry) metric.Registry { return r }, newChecks),
		fx.Invoke(install))
}

func readConfig(src *config.Source) (Config, error) {
	cfg := Config{Addr: ":8081", CheckTimeout: 800 * time.Millisecond} // Kubernetes gives a probe 1 s
	err := src.Decode(name, &cfg)
	return cfg, err
}

func newChecks(c *lifecycle.Container, cfg Config) *Checks {
	return &Checks{container: c, timeout: cfg.CheckTimeout}
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	Config    Config
	Checks    *Checks
	Own       *registry
	Gatherer  prometheus.Gatherer  `optional:"true"`
	Registry  *prometheus.Registry `optional:"true"`
}

func (p params) gatherer() prometheus.Gatherer {
	switch {
	case p.Gatherer != nil:
		return p.Gatherer
	case p.Registry != nil:
		return p.Registry
	}
	return prometheus.DefaultGatherer
}

func install(p params, offered action.All, figures metric.All) {
	for _, source := range append(figures.Sources, p.Checks.samples) {
		p.Own.Add(source)
	}
	scrapes := newScrapes(p.Container)
	s := newServer(p.Container, p.Config, scrapes, routes(p, scrapes.watch(metricsHandler(p.Container, p.gatherer(), p.Own)), offered.Actions))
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
}
