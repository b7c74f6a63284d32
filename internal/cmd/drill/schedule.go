package drill

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/cmd/drill/proxy"
	"github.com/lastcall/lastcall/modules/devstack"
)

var (
	backends = []devstack.Backend{devstack.Kafka, devstack.Nacos, devstack.Redis, devstack.SQL, devstack.ZooKeeper}
	modes    = []proxy.Mode{proxy.Cut, proxy.Freeze, proxy.Slow}
)

// Faults are those that were asked for.
type Faults struct {
	Outages        []Outage
	Together, Kill bool
}

// An Outage without a backend stands for one of each that the service has.
type Outage struct {
	Backend devstack.Backend
	Mode    proxy.Mode
}

// ParseFaults reads the items of --faults.
func ParseFaults(items []string) (f Faults, _ error) {
	for _, item := range items {
		item = strings.ToLower(strings.TrimSpace(item))
		first, mode, paired := strings.Cut(item, ":")
		backend, chosen := devstack.Backend(first), modes
		switch {
		case item == "kill":
			f.Kill, chosen = true, nil
		case item == "together":
			f.Together, chosen = true, nil
		case item == "all":
			f.Together, backend = true, ""
		case slices.Contains(modes, proxy.Mode(item)):
			backend, chosen = "", []proxy.Mode{proxy.Mode(item)}
		case !slices.Contains(backends, backend) || paired && !slices.Contains(modes, proxy.Mode(mode)):
			return f, fmt.Errorf("--faults: unknown item %q; choose from all, together, kill, a backend of %v, a mode of %v, or BACKEND:MODE", item, backends, modes)
		case paired:
			chosen = []proxy.Mode{proxy.Mode(mode)}
		}
		for _, mode := range chosen {
			f.Outages = append(f.Outages, Outage{backend, mode})
		}
	}
	return f, nil
}

// on returns the outages of the backends that can be made to fail, each once.
func (f Faults) on(reachable []devstack.Backend) (all []Outage, _ error) {
	for _, asked := range f.Outages {
		if asked.Backend != "" && !slices.Contains(reachable, asked.Backend) {
			return nil, fmt.Errorf("--faults names %s, and the service reaches no such server over TCP", asked.Backend)
		}
		for _, b := range reachable {
			if o := (Outage{b, asked.Mode}); (asked.Backend == "" || asked.Backend == b) && !slices.Contains(all, o) {
				all = append(all, o)
			}
		}
	}
	return all, nil
}

// A round is one restart, with what goes wrong around it.
type round struct {
	outage         Outage        // or the zero value; it comes once while serving, and once during the stop
	lasts          time.Duration // each time
	at             float64       // when in the stop, as a share of the previous stop's time; below 0 is before the signal
	together, kill bool
}

// schedule returns n rounds or, for 0, enough to replace each replica and to try each fault. Each fault is tried before any comes again.
func schedule(o Options, outages []Outage, random *rand.Rand) (rounds []round, untried int) {
	kinds := []round{{}} // one plain restart, in which nothing is excused
	for _, outage := range outages {
		kinds = append(kinds, round{outage: outage})
	}
	if o.Faults.Together {
		kinds = append(kinds, round{together: true})
	}
	if o.Faults.Kill {
		kinds = append(kinds, round{kill: true})
	}
	n := o.Restarts
	if n == 0 {
		n = max(o.Replicas, len(kinds))
	}
	for len(rounds) < n {
		for _, i := range random.Perm(len(kinds)) {
			r := kinds[i]
			r.lasts, r.at = o.FaultTime/2+time.Duration(random.Float64()*float64(o.FaultTime/2)), 1.3*random.Float64()-0.4
			rounds = append(rounds, r)
		}
	}
	if rounds = rounds[:n]; o.Restarts == 0 && o.From != "" { // those stop the old version
		rounds = append(rounds, round{})
	}
	for _, kind := range kinds[1:] {
		if !slices.ContainsFunc(rounds, func(r round) bool { return r.String() == kind.String() }) {
			untried++
		}
	}
	return rounds, untried
}

// String continues a sentence.
func (r round) String() string {
	switch {
	case r.together:
		return ", all together"
	case r.kill:
		return ", by a kill"
	case r.outage.Backend != "":
		return fmt.Sprintf(", with %s:%s", r.outage.Backend, r.outage.Mode)
	}
	return ""
}
