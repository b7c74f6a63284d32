package lifecycle

import (
	"cmp"
	"slices"
	"time"
)

// A Plan is the stop order and its budget, as scaffold graph shows it. It
// depends only on the app's code and settings. In JSON, durations are nanoseconds.
type Plan struct {
	Version int           `json:"version"`
	Timeout time.Duration `json:"timeout_ns"`
	// TimeoutFrom is "fx.StopTimeout" if Timeout is the app's own limit.
	TimeoutFrom string     `json:"timeout_from,omitempty"`
	Wait        WaitConfig `json:"wait"`
	// Steps are sorted by stage and name. Beside the seven stages, the wait has
	// the stage "wait", and an fx.Hook that was assigned none has "plain".
	Steps []PlanStep `json:"steps"`
	Edges []Edge     `json:"edges"`
	// Dropped are the edges that stronger ones have overruled.
	Dropped []Edge `json:"dropped,omitempty"`
}

// A PlanStep is one step of a [Plan].
type PlanStep struct {
	Name    string        `json:"name"`
	Stage   Stage         `json:"stage"`
	Source  string        `json:"source,omitempty"` // the file and line that added it
	Reserve time.Duration `json:"reserve_ns"`
	Timeout time.Duration `json:"timeout_ns,omitempty"` // its own limit
	Lease   time.Duration `json:"lease_ns,omitempty"`
	// LatestEnd is how long after the signal the step is abandoned.
	LatestEnd time.Duration `json:"latest_end_ns"`
	// Blind marks a server that does not report its callers, for which the wait lasts its maximum.
	Blind bool `json:"blind,omitempty"`
}

// An Edge says that From stops before To.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Reason is "declared", "stage", "dependency" or "construction".
	Reason string `json:"reason"`
}

// Plan returns the app's plan, or the reason why the app cannot start. It runs
// no hook. Call it after fx.New has returned: no step can be added afterwards.
func (c *Container) Plan() (Plan, error) {
	p, err := c.prepare()
	if err != nil {
		return Plan{}, err
	}
	out := Plan{Version: 1, Timeout: c.config.Timeout, TimeoutFrom: c.timeoutFrom(), Wait: c.config.Wait, Steps: []PlanStep{}, Edges: []Edge{}}
	place := map[string]int{}
	for i, s := range p.sorted {
		n := p.node[s]
		end := c.config.Timeout - exitMargin(c.config.Timeout) - p.after[n]
		out.Steps = append(out.Steps, PlanStep{
			Name: s.Name, Stage: s.Stage, Source: s.source(), Reserve: p.reserve[n], Timeout: s.Timeout, Lease: s.Lease, LatestEnd: end, Blind: s.blind,
		})
		place[s.Name] = i
	}
	out.Edges, out.Dropped = append(out.Edges, edgesOf(p.links, place)...), edgesOf(p.dropped, place)
	return out, nil
}

// edgesOf gives each pair of steps once, with the reason that came first.
func edgesOf(links []link, place map[string]int) []Edge {
	var edges []Edge
	for _, l := range links {
		for i, from := range l.from {
			if l.except.Has(i) {
				continue
			}
			for _, to := range l.to {
				edges = append(edges, Edge{from.Name, to.Name, string(l.reason)})
			}
		}
	}
	order := func(a, b Edge) int { return cmp.Or(place[a.From]-place[b.From], place[a.To]-place[b.To]) }
	slices.SortStableFunc(edges, order)
	return slices.CompactFunc(edges, func(a, b Edge) bool { return order(a, b) == 0 })
}
