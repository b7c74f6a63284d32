package callers

import (
	"math"
	"time"
)

// never is later than any wait ends, and small enough to be added to a time.
const never = 1000 * time.Hour

// A rhythm is when one caller has called.
type rhythm struct {
	first, last time.Duration
	// Gaps go into newer, which replaces older every Memory. So the two
	// together cover at least that long, and forget what is twice as old.
	older, newer gaps
	turned       time.Duration
}

// gaps sums up the times between calls, in seconds.
type gaps struct{ count, sum, squares, cubes, longest float64 }

func (g gaps) plus(h gaps) gaps {
	return gaps{g.count + h.count, g.sum + h.sum, g.squares + h.squares, g.cubes + h.cubes, max(g.longest, h.longest)}
}

func (r *rhythm) add(now time.Duration) {
	if now-r.turned > Memory {
		r.older, r.newer, r.turned = r.newer, gaps{}, now
	}
	gap := (now - r.last).Seconds()
	r.newer, r.last = r.newer.plus(gaps{1, gap, gap * gap, gap * gap * gap, gap}), now
}

// due is the silence within which the caller's next call is to be expected.
func (r *rhythm) due() time.Duration {
	return seconds(2 * r.older.plus(r.newer).longest)
}

// proof is the silence that the caller's gaps cannot explain. calling is how
// long it has gone on since the withdrawal.
func (r *rhythm) proof(calling time.Duration) time.Duration {
	g := r.older.plus(r.newer)
	if g.count == 0 {
		return never
	}
	// The mean hides the pauses of a caller that comes in bursts. Squares and
	// cubes are ruled by the long gaps: for random arrivals these two figures
	// equal the mean and the count, and for bursts they are those of the pauses.
	pause := g.cubes / (3 * g.squares)
	pauses := g.squares / (2 * pause * pause)
	return seconds(max(
		unlikelyGap(g.count, g.sum/g.count, calling.Seconds()),
		unlikelyGap(pauses, pause, calling.Seconds()),
		3*g.longest, // for a pause that is too rare to show in the sums
	))
}

// wrongVerdicts is how often a caller that arrives at random may be taken for gone.
const wrongVerdicts = 1e-6

// unlikelyGap returns a gap that random arrivals all but never leave.
//
// After n gaps that add up to T, the next exceeds s with the chance
// (1+s/T)^-n, which allows for how little few gaps tell. Each gap of the wait
// is a new chance to be wrong, so the kth gets 1/(k(k+1)) of wrongVerdicts:
// those shares add up to 1.
func unlikelyGap(n, mean, calling float64) float64 {
	k := 1 + calling/mean
	return n * mean * math.Expm1(math.Log(k*(k+1)/wrongVerdicts)/n)
}

func seconds(s float64) time.Duration {
	return time.Duration(min(s, never.Seconds()) * float64(time.Second))
}
