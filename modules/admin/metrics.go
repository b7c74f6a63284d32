package admin

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/metric"
)

var (
	stateDesc     = prometheus.NewDesc("lastcall_state", "1 for the state that the service is in.", []string{"state"}, nil)
	withdrawnDesc = prometheus.NewDesc("lastcall_withdrawn", "1 once the service is withdrawn, by hand or by the stop.", nil, nil)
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

func metricsHandler(c *lifecycle.Container, app prometheus.Gatherer, sources []metric.Source) http.Handler {
	// A registry for each app, so that a process can hold several.
	own := prometheus.NewRegistry()
	own.MustRegister(collector{c, sources})
	return promhttp.HandlerFor(prometheus.Gatherers{own, app}, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(c.Logger().Handler(), slog.LevelWarn),
		ErrorHandling: promhttp.ContinueOnError,
	})
}

// A collector reads the steps at each scrape, so work pays nothing for metrics.
type collector struct {
	container *lifecycle.Container
	sources   []metric.Source
}

// Describe sends nothing, since the steps are not known before the start.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	now := c.container.State()
	for state := lifecycle.StateStarting; state <= lifecycle.StateStopping; state++ {
		out <- flag(stateDesc, state == now, state.String())
	}
	out <- flag(withdrawnDesc, c.container.Withdrawn())
	for _, source := range c.sources {
		for _, s := range source() {
			kind := prometheus.GaugeValue
			if strings.HasSuffix(s.Name, "_total") {
				kind = prometheus.CounterValue
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.Name, s.Help, nil, s.Labels), kind, s.Value)
		}
	}
	for _, s := range c.container.Steps() {
		send := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64) {
			m, err := prometheus.NewConstMetric(desc, kind, value, s.Name, string(s.Stage))
			if err != nil {
				m = prometheus.NewInvalidMetric(desc, err)
			}
			out <- m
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
	value := 0.0
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
