package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle/internal/dag"
)

// exitMargin is the part of a timeout that is kept for the report and the exit.
func exitMargin(timeout time.Duration) time.Duration {
	return min(timeout/50, 250*time.Millisecond)
}

// momentOf is how long a forced step has before it is abandoned.
func momentOf(timeout time.Duration) time.Duration {
	return min(timeout/10, time.Second)
}

// budget gives each step its reserve, and checks that they fit.
func (p *plan) budget(config Config) error {
	isStep := func(n int) bool { return n < len(p.steps) }
	depths, _ := dag.Longest(&p.graph, func(n int) int64 {
		if isStep(n) && p.steps[n].Stage != stageWait {
			return 1
		}
		return 0
	})
	// A twentieth each, or less on a long path, so that default reserves never
	// take more than two fifths of the timeout.
	share := config.Timeout * 2 / 5 / time.Duration(slices.Max(append(depths, 8)))

	p.reserve = make([]time.Duration, p.graph.Len())
	for n, s := range p.steps {
		p.reserve[n] = cmp.Or(s.Reserve, min(share, cmp.Or(s.Timeout, share)))
		if s.Stage == stageWait {
			p.reserve[n] = config.Wait.Min
		}
	}
	total, next := dag.Longest(&p.graph, func(n int) time.Duration { return p.reserve[n] })
	first := 0
	for n := range p.steps {
		p.after = append(p.after, total[n]-p.reserve[n])
		if total[n] > p.need {
			first, p.need = n, total[n]
		}
	}
	margin := exitMargin(config.Timeout)
	if p.need+margin <= config.Timeout {
		return nil
	}
	var sum strings.Builder
	for n := first; n >= 0; n = next[n] {
		if isStep(n) {
			fmt.Fprintf(&sum, "%s %s + ", p.steps[n].Name, p.reserve[n])
		}
	}
	return fmt.Errorf("the stop does not fit in shutdown.timeout (%s): %sexit %s = %s; raise the timeout, or lower shutdown.wait.min or a step's Reserve",
		config.Timeout, &sum, margin, p.need+margin)
}

// latestEnd is when step n must have ended, if all must have by end. With less
// time than the reserves need, each shrinks in proportion.
func (p *plan) latestEnd(n int, end time.Time, available time.Duration) time.Time {
	after := p.after[n]
	if available < p.need {
		after = time.Duration(float64(after) * float64(available) / float64(p.need))
	}
	return end.Add(-after)
}
