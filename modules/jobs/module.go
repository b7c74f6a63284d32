// Package jobs runs functions on an interval or a cron schedule, on one replica for
// each due time. A job never overlaps itself, begins no run once the service is
// stopping, and finishes the run that it is in.
package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/tables"
	"github.com/lastcall/lastcall/modules/internal/tracing"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// Module provides *[Scheduler]. Replicas agree on who runs a job through the app's SQL or Redis.
func Module() fx.Option {
	return fx.Module("jobs",
		need.Lifecycle("jobs"),
		fx.Provide(newScheduler),
		metric.Provide((*Scheduler).samples),
		tables.Offer(func(*config.Source) []tables.Schema { return []tables.Schema{claim.Schema} }),
	)
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	Stores    []claim.Source `group:"lastcall.claims"`
	DB        *sql.DB        `optional:"true"`
}

func newScheduler(p params, w watchers.In) *Scheduler {
	s := &Scheduler{tracer: w.Tracer, container: p.Container, source: p.Source, known: &known{map[string]claim.Source{}, map[string]*runner{}}}
	if p.DB != nil { // the app's own
		s.stores["sql"] = claim.InSQL("sql", p.DB)
	}
	for _, store := range p.Stores {
		s.stores[store.Name] = store
	}
	return s
}

// A Job is a function and when to run it.
type Job struct {
	// Name gives the step and the section of the settings, job.NAME.
	Name string
	// Every or Cron is the schedule, unless the settings give one.
	Every time.Duration
	Cron  string
	// AtStart and EveryReplica are the defaults for the settings at_start and every_replica.
	AtStart      bool
	EveryReplica bool
	// Run is one run. An error or a panic is logged, and the schedule goes on.
	// ctx stays live through a graceful stop; a long run should watch
	// [lifecycle.Stopping], save its place and return. ctx is cancelled, with
	// the cause [ErrClaimLost], before another replica can begin a run.
	Run func(ctx context.Context) error
}

// A Scheduler adds jobs to the service.
type Scheduler struct {
	container *lifecycle.Container
	source    *config.Source
	tracer    tracing.Tracer // nil without telemetry
	*known
}

// known is written only while the app is built.
type known struct {
	stores  map[string]claim.Source
	runners map[string]*runner // by step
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
	step, cfg := "job."+job.Name, Config{Enabled: true, AtStart: job.AtStart, EveryReplica: job.EveryReplica, Claim: tables.Program() + " " + job.Name, ClaimTimeout: 10 * time.Second}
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
	run := job.Run
	if s.tracer != nil {
		run = func(ctx context.Context) error {
			return tracing.Run(ctx, s.tracer, tracing.Span{Name: step, Kind: tracing.Internal}, job.Run)
		}
	}
	r := newRunner(run, cfg, next, s.container.Stopping(), s.container.Logger().With("step", step))
	store, lack := s.storeFor(step, cfg)
	s.runners[step] = r
	s.container.Append(lifecycle.Hook{
		Name:        step,
		Stage:       lifecycle.Consumer,
		Independent: true,
		Timeout:     cfg.StopTimeout,
		Check:       func([]lifecycle.Status) error { return lack },
		OnStart: func(ctx context.Context) (err error) {
			if lack != nil {
				return lack
			}
			if !cfg.EveryReplica {
				r.store, err = store.Open(ctx)
			}
			if err == nil {
				r.start()
			}
			return err
		},
		OnStop: r.stop,
		Force:  r.force,
		Work:   r.work,
	})
	return nil
}

func (s *Scheduler) samples() (samples []metric.Sample) {
	for step, r := range s.runners {
		labels := map[string]string{"step": step}
		samples = append(samples,
			metric.Sample{Name: "lastcall_job_last_success_timestamp_seconds", Help: "When a run on this replica last ended well, or 0.", Labels: labels, Value: float64(r.succeeded.Load())},
			metric.Sample{Name: "lastcall_job_run_seconds_total", Help: "How long the runs on this replica have taken.", Labels: labels, Value: time.Duration(r.took.Load()).Seconds()},
			metric.Sample{Name: "lastcall_job_claims_lost_total", Help: "Runs that were cancelled because their claim had lapsed.", Labels: labels, Value: float64(r.lost.Load())})
	}
	return samples
}
