// Package lifecycle starts and stops the parts of an fx app in a safe order,
// under one deadline, and reports how the stop went.
//
//	signal ─┬─ Registry ── wait ── Server ─┬─ Worker ── Client ── Store ── Monitor
//	        └─ Consumer ───────────────────┘
//
// Add [Module] to fx.New. A component then joins with [Container.Append], and
// a goroutine with [Container.Go]. Plain fx.Hooks join by themselves. Steps
// with no path between them run side by side. A step that overruns is forced,
// then abandoned, and the rest still run.
package lifecycle

import (
	"log/slog"
	"sync"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// Module provides *[Container] and *config.Source, and takes over the app's
// fx.Lifecycle. Pass it to fx.New once, outside any fx.Module.
//
// It replaces fx's default timeouts with startup.timeout and shutdown.timeout. An
// fx.StartTimeout or fx.StopTimeout that comes after it holds instead, unless that
// setting is given and is the shorter. It logs to the app's *slog.Logger, or else
// to slog's default.
func Module() fx.Option {
	return fx.Options(
		misuseGuard(),
		config.Module(),
		fx.Provide(fx.Private, newRecorder),
		fx.Provide(newContainer),
		fx.Decorate(adopt),
		fx.Invoke(install),
		fx.StartTimeout(maxTimeout),
		fx.StopTimeout(maxTimeout),
	)
}

type params struct {
	fx.In
	Recorder    *recorder
	Source      *config.Source
	Shutdowner  fx.Shutdowner
	Logger      *slog.Logger  `optional:"true"`
	Assignments []*assignment `group:"lastcall.assignments"`
}

func newContainer(p params) (*Container, error) {
	limits, err := readLimits(p.Source, wiring.App(p.Shutdowner))
	if err != nil {
		return nil, err
	}
	c := &Container{
		recorder:    p.Recorder,
		source:      p.Source,
		shutdowner:  p.Shutdowner,
		logger:      p.Logger,
		assignments: p.Assignments,
		limits:      limits,
		built:       time.Now(),
		watched:     map[string]bool{},
		stopping:    make(chan struct{}),
		hurry:       make(chan struct{}),
	}
	c.prepare = sync.OnceValues(c.makePlan)
	p.Recorder.container.Store(c)
	return c, nil
}

type installParams struct {
	fx.In
	Container *Container
	Lifecycle fx.Lifecycle   // builds the decorator, which hands over fx's own
	Events    fxevent.Logger `optional:"true"`
}

// install gives fx the one hook that it runs itself.
func install(p installParams) {
	c := p.Container
	c.recorder.logTo(p.Events)
	c.recorder.fx.Append(fx.Hook{OnStart: c.start, OnStop: c.stop})
}
