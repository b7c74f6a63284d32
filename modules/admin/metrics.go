package admin

import (
	"errors"
	"log/slog"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/lastcall/lastcall/lifecycle"
)

var (
	stateDesc     = prometheus.NewDesc("lastcall_state", "1 for the state that the service is in.", []string{"state"}, nil)
	withdrawnDesc = prometheus.NewDesc("lastcall_withdrawn", "1 once the service is withdrawn, by hand or by the stop.", nil, nil)
	uncleanDesc   = prometheus.NewDesc("lastcall_stop_unclean", "1 once something in the stop has failed, or been forced or abandoned.", nil, nil)
	runningDesc   = stepDesc("lastcall_work_running", "Requests, tasks or messages in flight.")
	queuedDesc    = stepDesc("lastcall_work_queued", "Tasks or messages that are waiting their turn.")
	finishedDesc  = stepDesc("lastcall_work_finished_total", "Work that has ended well.")
	failedDesc    = stepDesc("lastcall_work_failed_total", "Tasks and jobs that ended in an error, and work that panicked.")
	abandonedDesc = stepDesc("lastcall_work_abandoned_total", "Work that was given up.")
	stalledDesc   = stepDesc("lastcall_work_stalled_seconds", "How long the step has had work and stood still.")
	startDesc     = stepDesc("lastcall_step_start_duration_seconds", "How long the step took to start.")
	stopDesc      = stepDesc("lastcall_step_stop_duration_seconds", "How long the step took to stop.")
)

func stepDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"step", "stage"}, nil)
}

// metricsHandler leaves out a metric of ours whose name the app has taken.
func metricsHandler(c *lifecycle.Container, app prometheus.Gatherer, own *registry) http.Handler {
	own.MustRegister(collector{c, own})
	both := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		theirs, theirErr := app.Gather()
		ours, err := own.Gather()
		ours = slices.DeleteFunc(ours, func(f *dto.MetricFamily) bool {
			return slices.ContainsFunc(theirs, func(t *dto.MetricFamily) bool { return t.GetName() == f.GetName() })
		})
		return append(ours, theirs...), errors.Join(err, theirErr)
	})
	return promhttp.HandlerFor(both, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(c.Logger().Handler(), slog.LevelWarn),
		ErrorHandling: promhttp.ContinueOnError,
	})
}

// A collector reads the steps at each scrape, so work pays nothing for these.
type collector struct {
	container *lifecycle.Container
	registry  *registry
}

// Describe sends nothing, since the steps are not known before the start.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	now := c.container.State()
	for state := lifecycle.StateStarting; state <= lifecycle.StateStopping; state++ {
		out <- flag(stateDesc, state == now, state.String())
	}
	out <- flag(withdrawnDesc, c.container.Withdrawn())
	out <- flag(uncleanDesc, isUnclean(c.container))
	c.registry.samples(out)
	for _, s := range c.container.Steps() {
		send := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64) {
			out <- constant(desc, kind, value, s.Name, string(s.Stage))
		}
		if s.Counts {
			send(runningDesc, prometheus.GaugeValue, float64(s.Work.Running))
			send(queuedDesc, prometheus.GaugeValue, float64(s.Work.Queued))
			send(finishedDesc, prometheus.CounterValue, float64(s.Work.Finished))
			send(failedDesc, prometheus.CounterValue, float64(s.Work.Failed))
			send(stalledDesc, prometheus.GaugeValue, s.Work.Stalled.Seconds())
			send(abandonedDesc, prometheus.CounterValue, float64(s.Work.Abandoned))
		}
		if s.StartDuration > 0 {
			send(startDesc, prometheus.GaugeValue, s.StartDuration.Seconds())
		}
		if s.Outcome != "" {
			send(stopDesc, prometheus.GaugeValue, s.StopDuration.Seconds())
		}
	}
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.GaugeValue, oneIf(set), labels...)
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
