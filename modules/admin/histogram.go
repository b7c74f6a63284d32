package admin

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall/modules/internal/metric"
)

// maxSeries is the most sets of labels of one histogram. Modules keep out what callers can make
// up, but an app can still name a route or a method after a request. Further sets share one series.
const maxSeries = 2000

// buckets are those that OpenTelemetry advises for a duration in seconds, and two for slow work.
var buckets = [...]float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 120}

// A histogram is written by every request, so it seldom hashes the labels, and changes two
// counters where Prometheus's own changes four.
type histogram struct {
	desc   *prometheus.Desc
	labels int
	recent [256]atomic.Pointer[series]               // by slot
	all    atomic.Pointer[map[metric.Values]*series] // replaced whole when one is added
	adding sync.Mutex
	named  int // the series other than the shared one
}

type series struct {
	micros atomic.Int64 // the sum, which in nanoseconds a server with many streams would overflow
	counts [len(buckets) + 1]atomic.Uint64
	values metric.Values // last, to be read far from what is most written
}

func newHistogram(name, help string, labels []string) *histogram {
	h := &histogram{desc: prometheus.NewDesc(name, help, labels, nil), labels: len(labels)}
	h.all.Store(&map[metric.Values]*series{})
	return h
}

func (h *histogram) observe(took time.Duration, values metric.Values) {
	recent := &h.recent[slot(&values)]
	s := recent.Load()
	if s == nil || s.values != values {
		if s = (*h.all.Load())[values]; s == nil {
			s = h.add(values)
		}
		recent.Store(s)
	}
	bucket := 0
	for seconds := took.Seconds(); bucket < len(buckets) && seconds > buckets[bucket]; {
		bucket++
	}
	s.counts[bucket].Add(1)
	s.micros.Add((took + time.Microsecond/2).Microseconds())
}

// slot tells most sets of labels apart by their lengths and last bytes.
func slot(values *metric.Values) (n uint8) {
	for _, value := range values {
		if value != "" {
			n = n*31 + uint8(len(value)*7) + value[len(value)-1]
		}
	}
	return n
}

func (h *histogram) add(values metric.Values) *series {
	h.adding.Lock()
	defer h.adding.Unlock()
	all := *h.all.Load()
	switch {
	case all[values] != nil:
	case h.named < maxSeries && !slices.ContainsFunc(values[:], func(v string) bool { return !utf8.ValidString(v) }):
		h.named++
	default:
		values = metric.Values{}
		copy(values[:], slices.Repeat([]string{metric.Other}, h.labels))
	}
	if all[values] == nil {
		for i, value := range values { // each may be part of something large
			values[i] = strings.Clone(value)
		}
		all = maps.Clone(all)
		all[values] = &series{values: values}
		h.all.Store(&all)
	}
	return all[values]
}

func (h *histogram) Describe(out chan<- *prometheus.Desc) { out <- h.desc }

func (h *histogram) Collect(out chan<- prometheus.Metric) {
	for _, s := range *h.all.Load() {
		count, upTo := uint64(0), map[float64]uint64{}
		for i, bound := range buckets {
			count += s.counts[i].Load()
			upTo[bound] = count
		}
		count += s.counts[len(buckets)].Load()
		out <- prometheus.MustNewConstHistogram(h.desc, count, float64(s.micros.Load())/1e6, upTo, s.values[:h.labels]...)
	}
}
