// Package jobs runs functions on an interval or a cron schedule. A job never
// overlaps itself, begins no run once the service is stopping, and finishes the
// run that it is in.
package jobs

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
)

// Module provides *[Scheduler].
func Module() fx.Option {
	return fx.Module("jobs",
		need.Lifecycle("jobs"),
		fx.Provide(func(c *lifecycle.Container, src *config.Source) *Scheduler { return &Scheduler{c, src} }),
	)
}

// A Job is a function and when to run it.
type Job struct {
	// Name gives the step and the section of the settings, job.NAME.
	Name string
	// Every or Cron is the schedule, unless the settings give one.
	Every time.Duration
	Cron  string
	// AtStart is the default for the setting at_start.
	AtStart bool
	// Run is one run. An error or a panic is logged, and the schedule goes on.
	// ctx stays live through a graceful stop; a long run should watch
	// [lifecycle.Stopping], save its place and return.
	Run func(ctx context.Context) error
}

// A Scheduler adds jobs to the service.
type Scheduler struct {
	container *lifecycle.Container
	source    *config.Source
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)

// Add makes the step job.NAME. Call it from a constructor or an fx.Invoke.
func (s *Scheduler) Add(job Job) error {
	if !validName.MatchString(job.Name) {
		return fmt.Errorf("jobs: %q cannot name a job; use letters, digits, '_' and '-'", job.Name)
	}
	if job.Run == nil {
		return fmt.Errorf("jobs: job %s has no Run", job.Name)
	}
	step, cfg := "job."+job.Name, Config{Enabled: true, AtStart: job.AtStart}
	if err := s.source.Decode(step, &cfg); err != nil {
		return err
	}
	if cfg.Every == 0 && cfg.Cron == "" {
		cfg.Every, cfg.Cron = job.Every, job.Cron
	}
	next, err := cfg.schedule()
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	if !cfg.Enabled {
		return nil
	}
	r := newRunner(job.Run, cfg, next, s.container.Stopping(), s.container.Logger().With("step", step))
	s.container.Append(lifecycle.Hook{
		Name:        step,
		Stage:       lifecycle.Consumer,
		Independent: true,
		Timeout:     cfg.StopTimeout,
		OnStart:     r.start,
		OnStop:      r.stop,
		Force:       r.force,
		Work:        r.work,
	})
	return nil
}
