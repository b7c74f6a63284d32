package callers

import (
	"flag"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/tier"
)

var (
	seed  = flag.Uint64("seed", 1, "of the simulation")
	stops = flag.Int("stops", 10_000, "how many stops the simulation runs")
)

// A simulated caller leaves gaps between its calls, and goes on for as long as
// its cache holds the address.
type simulated struct {
	gap   func() time.Duration
	cache time.Duration
}

type dice struct{ *rand.Rand }

// between draws seconds so that each order of magnitude is as likely as the next.
func (d dice) between(least, most float64) time.Duration {
	return seconds(least * math.Pow(most/least, d.Float64()))
}

// around returns gaps that are all but regular, or else random.
func (d dice) around(mean time.Duration) func() time.Duration {
	if d.IntN(2) == 0 {
		return func() time.Duration { return seconds(mean.Seconds() * (0.9 + d.Float64()/5)) }
	}
	return func() time.Duration { return seconds(mean.Seconds() * d.ExpFloat64()) }
}

func (d dice) caller(kind string) simulated {
	c := simulated{cache: d.between(0.5, 35)}
	switch kind {
	case "steady":
		c.gap = d.around(d.between(0.02, 0.2))
	case "rare":
		c.gap = d.around(d.between(1, 60))
	case "bursty":
		within, pause, left := d.around(d.between(0.002, 0.05)), d.around(d.between(1, 30)), 0
		c.gap = func() time.Duration {
			if left == 0 {
				left = 5 + d.IntN(45)
				return pause()
			}
			left--
			return within()
		}
	}
	return c
}

// simulateStop returns how long the wait lasted, the least that would have
// served every call, and whether a caller that had been seen was refused.
func simulateStop(d dice, callers []simulated) (waited, ideal time.Duration, refused bool) {
	signal := d.between(30, 300)
	rule := auto(signal)
	var table Table
	next, seen := make([]time.Duration, len(callers)), make([]bool, len(callers))
	for i, c := range callers {
		next[i] = c.gap()
	}
	now := signal
	for {
		for i, c := range callers {
			for ; next[i] <= min(now, signal+c.cache); next[i] += c.gap() {
				table.Note(ID{Client: strconv.Itoa(i)}, next[i])
				seen[i], ideal = true, max(ideal, next[i]-signal)
			}
		}
		until := signal + rule.Min
		for _, v := range table.Judge(rule, now) {
			until = max(until, v.Until)
		}
		until = min(until, signal+rule.Max)
		if now >= until {
			break
		}
		now = min(until, now+time.Second)
	}
	for i, c := range callers {
		refused = refused || seen[i] && next[i] <= signal+c.cache
	}
	return now - signal, ideal, refused
}

func TestNoCallerThatWasSeenIsRefusedInTenThousandStops(t *testing.T) {
	tier.Slow(t)
	d := dice{rand.New(rand.NewPCG(*seed, 0))}
	kinds := []string{"steady", "rare", "bursty"}
	type tally struct {
		stops         int
		waited, ideal time.Duration
	}
	tallies := map[string]tally{}
	for n := range *stops {
		var callers []simulated
		mix := ""
		for range 1 + d.IntN(3) {
			kind := kinds[d.IntN(len(kinds))]
			callers = append(callers, d.caller(kind))
			if mix != "" && mix != kind {
				kind = "mixed"
			}
			mix = kind
		}
		waited, ideal, refused := simulateStop(d, callers)
		if refused {
			t.Errorf("stop %d, with %s callers, refused one after %s", n, mix, waited)
		}
		for _, row := range []string{mix, "all"} {
			tallies[row] = tally{tallies[row].stops + 1, tallies[row].waited + waited, tallies[row].ideal + ideal}
		}
	}
	for _, row := range append(kinds, "mixed", "all") {
		n := float64(tallies[row].stops)
		t.Logf("%-6s %6.0f stops: mean wait %4.1f s, ideal %4.1f s, fixed sleep 38 s", row, n, tallies[row].waited.Seconds()/n, tallies[row].ideal.Seconds()/n)
	}
	if steady := tallies["steady"]; steady.waited-steady.ideal > time.Duration(steady.stops)*4*time.Second {
		t.Error("with steady callers alone, the wait lasts over 4 s longer than the ideal")
	}
}
