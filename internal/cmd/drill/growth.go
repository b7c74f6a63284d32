package drill

import (
	"bufio"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Growth compares the least of a figure in the second quarter of the load with its least in the last. The first quarter is the warm-up.
type Growth struct {
	Metric string  `json:"metric"`
	Early  float64 `json:"early"`
	Late   float64 `json:"late"`
	Grew   bool    `json:"grew"`
}

// watched are the figures, each with a rise that is noise. A quarter may hold no collection, so the heap's is more than the garbage between two.
var watched = []struct {
	metric string
	slack  float64
}{{"go_goroutines", 20}, {"process_open_fds", 20}, {"go_memstats_heap_inuse_bytes", 16 << 20}, {"process_resident_memory_bytes", 16 << 20}}

// samples are by metric, oldest first.
type samples map[string][]float64

// follow reads a replica's metrics until ctx ends. A look that fails is left out.
func (s samples) follow(ctx context.Context, r *replica) {
	for sleep(ctx, 500*time.Millisecond) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+cmp.Or(r.admin, r.addr)+"/metrics", nil)
		resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
		if err != nil {
			continue
		}
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			name, text, _ := strings.Cut(lines.Text(), " ")
			if value, err := strconv.ParseFloat(text, 64); err == nil && (strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_")) {
				s[name] = append(s[name], value)
			}
		}
		resp.Body.Close()
	}
}

func (s samples) growth() (all []Growth) {
	for _, w := range watched {
		if values := s[w.metric]; len(values) >= 8 {
			quarter := len(values) / 4
			early, late := slices.Min(values[quarter:2*quarter]), slices.Min(values[3*quarter:])
			all = append(all, Growth{w.metric, early, late, late > 1.1*early+w.slack})
		}
	}
	return all
}
