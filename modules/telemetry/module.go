// Package telemetry traces a service with OpenTelemetry. One trace follows a request through the
// servers, the client, pools, the outbox, Kafka, SQL and Redis, and the stop is a trace too.
//
// It is set up by the standard OTEL_* variables, and exports only if they name an endpoint. Without one it
// passes on the trace that a caller has begun. Make your own spans with otel.Tracer.
//
// An app that provides a [trace.TracerProvider], or sets the global one while it is built, keeps that.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
	_ "github.com/lastcall/lastcall/modules/internal/rpcwatch" // the exporter's gRPC logs with the app
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

const name = "telemetry" // of the step, and of the settings' section

// Config is the "telemetry" section of the settings.
type Config struct {
	// Service is the service.name, unless the OTEL_* variables give one. The default is the program's name.
	Service string `yaml:"service"`
	// FlushTimeout is the most that the stop waits for the collector.
	FlushTimeout time.Duration `yaml:"flush_timeout"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if c.FlushTimeout <= 0 {
		return errors.New("flush_timeout must be more than 0")
	}
	return nil
}

// Module adds the step "telemetry", which starts first and stops last.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), fx.Provide(provide), fx.Invoke(func(tracing.Tracer) {}))
}

type params struct {
	fx.In
	Container  *lifecycle.Container
	Source     *config.Source
	Provider   trace.TracerProvider          `optional:"true"`
	SDK        *sdk.TracerProvider           `optional:"true"`
	Propagator propagation.TextMapPropagator `optional:"true"`
}

// A step sets OpenTelemetry up at the start, by when an app has had its chance to.
type step struct {
	*tracer
	container *lifecycle.Container
	cfg       Config
	export    *export // nil unless this package made the provider
}

func provide(p params) (tracing.Tracer, error) {
	cfg := Config{Service: filepath.Base(os.Args[0]), FlushTimeout: time.Second}
	if err := p.Source.Decode(name, &cfg); err != nil {
		return nil, err
	}
	own := p.Provider
	if own == nil && p.SDK != nil {
		own = p.SDK
	}
	s := &step{tracer: newTracer(own, p.Propagator), container: p.Container, cfg: cfg}
	p.Container.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Monitor,
		Independent: true,
		OnStart:     s.start,
		OnStop:      s.stop,
		Check: func([]lifecycle.Status) error {
			_, err := readTarget()
			return err
		},
	})
	return s.tracer, nil
}

func (s *step) start(ctx context.Context) (err error) {
	setPropagator()
	s.learnHeaders()
	if s.own {
		return nil
	}
	if s.export, err = startExport(ctx, s.cfg.Service); s.export != nil {
		s.container.Logger().Info("exporting traces", "to", s.export.host, "protocol", s.export.protocol)
	}
	return err
}

// stop never fails: traces that are lost are no work that is lost.
func (s *step) stop(ctx context.Context) error {
	if s.Idle() {
		return nil
	}
	if report, ok := s.container.ReportSoFar(); ok {
		s.traceStop(report)
	}
	limit := s.cfg.FlushTimeout
	if deadline, ok := s.container.Deadline(name); ok {
		limit = min(limit, time.Until(deadline)*9/10)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := s.flush(ctx); err != nil {
		s.container.Logger().Warn("the last traces were not exported", "error", err)
	}
	return nil
}

// flush returns by the end of ctx, whatever an exporter does.
func (s *step) flush(ctx context.Context) error {
	provider := s.provider
	if !s.own {
		provider = otel.GetTracerProvider()
	}
	flusher, can := provider.(interface{ ForceFlush(context.Context) error })
	if !can {
		return nil
	}
	if s.export != nil {
		var release func()
		ctx, release = s.export.whileAlive(ctx)
		defer release()
	}
	done := make(chan error, 1)
	go func() { done <- flusher.ForceFlush(ctx) }()
	select {
	case err := <-done:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
