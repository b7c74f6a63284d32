package admin

import (
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall/modules/internal/metric"
)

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
		h := newHistogram(name, help, labels)
		r.MustRegister(h)
		r.timers[name] = h.observe
	}
	return r.timers[name]
}
