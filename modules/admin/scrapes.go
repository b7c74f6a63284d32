package admin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

func isUnclean(c *lifecycle.Container) bool {
	report, stopping := c.ReportSoFar()
	return stopping && !report.Clean()
}

// scrapes follows Prometheus's visits. A stop is usually over between two of them, so
// no alert could fire for an unclean one unless the process waited to be seen.
type scrapes struct {
	container *lifecycle.Container
	seen      chan struct{} // closed once an unclean stop has been scraped
	see       func()

	mu       sync.Mutex
	last     time.Time
	interval time.Duration // the longest so far, since several may scrape
}

func newScrapes(c *lifecycle.Container) *scrapes {
	s := &scrapes{container: c, seen: make(chan struct{})}
	s.see = sync.OnceFunc(func() { close(s.seen) })
	return s
}

func (s *scrapes) watch(metrics http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds") == "" { // a person, or a script
			metrics.ServeHTTP(w, r)
			return
		}
		s.mu.Lock()
		if !s.last.IsZero() {
			s.interval = max(s.interval, time.Since(s.last))
		}
		s.last = time.Now()
		s.mu.Unlock()
		unclean := isUnclean(s.container)
		if metrics.ServeHTTP(w, r); unclean {
			s.see()
		}
	}
}

// await waits, in an unclean stop, for the next scrape if that is due before the step would be forced.
func (s *scrapes) await(ctx context.Context) (waited bool) {
	const slack = 500 * time.Millisecond
	s.mu.Lock()
	due, known := s.last.Add(s.interval+slack), s.interval > 0
	s.mu.Unlock()
	deadline, _ := s.container.Deadline(name)
	if !known || !isUnclean(s.container) || due.Add(slack).After(deadline) {
		return false
	}
	select {
	case <-s.seen:
	case <-ctx.Done():
	case <-time.After(time.Until(due)):
	}
	return true
}
