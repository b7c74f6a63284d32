package admin

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall/modules/internal/metric"
)

// maxSeries is the most sets of labels of one histogram. Modules keep out what callers can make
// up, but an app can still name a route or a method after a request. Further sets share one series.
const maxSeries = 2000

// buckets are those that OpenTelemetry advises for a duration in seconds, and two for slow work.
var buckets = []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 120}

// A registry holds the modules' figures. Each app has its own, so that a process can hold several.
type registry struct {
	*prometheus.Registry

	mu      sync.Mutex
	sources []metric.Source
	timers  map[string]metric.Timer
}

func newRegistry() *registry {
	return &registry{Registry: prometheus.NewRegistry(), timers: map[string]metric.Timer{}}
}

func (r *registry) Add(source metric.Source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = append(r.sources, source)
}

func (r *registry) samples(out chan<- prometheus.Metric) {
	r.mu.Lock()
	sources := slices.Clone(r.sources)
	r.mu.Unlock()
	for _, source := range sources {
		for _, s := range source() {
			kind, desc := prometheus.GaugeValue, prometheus.NewDesc(s.Name, s.Help, nil, s.Labels)
			if strings.HasSuffix(s.Name, "_total") {
				kind = prometheus.CounterValue
			}
			out <- constant(desc, kind, s.Value)
		}
	}
}

func constant(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) prometheus.Metric {
	m, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return m
}

func (r *registry) Timer(name, help string, labels ...string) metric.Timer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timers[name] == nil {
		h := &histogram{labels: len(labels), vec: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)}
		h.series.Store(&map[metric.Values]prometheus.Observer{})
		r.MustRegister(h.vec)
		r.timers[name] = h.observe
	}
	return r.timers[name]
}

// A histogram finds a series without a lock. A new one replaces the whole map.
type histogram struct {
	vec    *prometheus.HistogramVec
	labels int
	series atomic.Pointer[map[metric.Values]prometheus.Observer]
	adding sync.Mutex
}

func (h *histogram) observe(took time.Duration, values metric.Values) {
	series := (*h.series.Load())[values]
	if series == nil {
		series = h.add(values)
	}
	series.Observe(took.Seconds())
}

func (h *histogram) add(values metric.Values) prometheus.Observer {
	h.adding.Lock()
	defer h.adding.Unlock()
	series := *h.series.Load()
	if len(series) < maxSeries {
		for i, value := range values { // each may be part of something large
			values[i] = strings.Clone(value)
		}
		if added, err := h.vec.GetMetricWithLabelValues(values[:h.labels]...); err == nil { // or it is not UTF-8
			series = maps.Clone(series)
			series[values] = added
			h.series.Store(&series)
			return added
		}
	}
	return h.vec.WithLabelValues(slices.Repeat([]string{metric.Other}, h.labels)...)
}
