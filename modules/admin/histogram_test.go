package admin

import (
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall/modules/internal/metric"
)

// figures lists what a scrape would show of one histogram, by its first label: the sum, the count, and each bucket.
func figures(t *testing.T, h prometheus.Collector) map[string][]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(h)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]float64{}
	for _, m := range families[0].GetMetric() {
		row := []float64{m.GetHistogram().GetSampleSum(), float64(m.GetHistogram().GetSampleCount())}
		for _, bucket := range m.GetHistogram().GetBucket() {
			row = append(row, bucket.GetUpperBound(), float64(bucket.GetCumulativeCount()))
		}
		all[m.GetLabel()[0].GetValue()] = row
	}
	return all
}

func TestAHistogramCountsAsPrometheussOwnDoes(t *testing.T) {
	const routes = 600 // more than it has slots
	ours := newHistogram("took", "", []string{"route"})
	theirs := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "took", Buckets: buckets[:]}, []string{"route"})
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 5000 {
				route, took := strconv.Itoa(random.IntN(routes)), time.Duration(random.IntN(1<<random.IntN(17)))*5*time.Millisecond
				ours.observe(took, metric.Values{route})
				theirs.WithLabelValues(route).Observe(took.Seconds())
			}
		})
	}
	writers.Wait()
	got, want := figures(t, ours), figures(t, theirs)
	if len(got) != routes {
		t.Fatalf("%d series, want %d", len(got), routes)
	}
	for route, row := range want {
		for i := range row {
			if math.Abs(got[route][i]-row[i]) > 1e-6 {
				t.Fatalf("route %s has %v, want %v", route, got[route], row)
			}
		}
	}
}
