package drill

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// rareGap is far above the wait's quiet time, so that such a caller seems to have left between its calls.
const rareGap = 3 * time.Second

// A Caller stands for one program that calls the service. It has its own connections and User-Agent.
type Caller struct {
	Rare bool `json:"rare"`
	// It sees the registry Lag late, or else reads it once in each Cache.
	Lag   time.Duration `json:"lag_ns,omitempty"`
	Cache time.Duration `json:"cache_ns,omitempty"`

	phase time.Duration // when in each Cache
}

func (c Caller) String() string {
	kind := "steady"
	if c.Rare {
		kind = "rare"
	}
	if c.Cache > 0 {
		return fmt.Sprintf("%s with a cache of %s", kind, c.Cache)
	}
	return fmt.Sprintf("%s and %s behind", kind, c.Lag)
}

// sees returns the moment whose list the caller has now.
func (c Caller) sees(now time.Duration) time.Duration {
	if c.Cache > 0 {
		return now - (now+c.Cache-c.phase)%c.Cache
	}
	return now - c.Lag
}

// roster returns the callers, and says which it has left out.
func roster(o Options, random *rand.Rand) (all []Caller, untried []string) {
	lag := o.File.CallerLag
	slowest := max(lag, o.CallerCache)
	if o.Quick {
		if untried = []string{"rare callers"}; slowest > 0 {
			untried = append(untried, fmt.Sprintf("callers with caches of up to %s", slowest))
		}
		return []Caller{{Lag: lag}}, untried
	}
	all = []Caller{{Lag: lag}, {Cache: lag}, {Cache: slowest}, {Cache: slowest}, {Rare: true, Cache: slowest}}
	for i := range all {
		all[i].phase = time.Duration(random.Float64() * float64(all[i].Cache))
	}
	return all, nil
}

// A rota chooses for a rare caller. It calls a replica as soon as it hears of it, which stands for
// the hours in which one in production gets to know such callers. After that it calls them in turn.
type rota struct {
	called map[*replica]time.Duration
	last   time.Duration
}

// next returns nil if no call is due.
func (r *rota) next(known []*replica, now time.Duration) (chosen *replica) {
	for _, candidate := range known {
		if chosen == nil || r.called[candidate] < r.called[chosen] {
			chosen = candidate
		}
	}
	if chosen == nil || r.called[chosen] != 0 && now < r.last+rareGap {
		return nil
	}
	r.called[chosen], r.last = now, now
	return chosen
}
