package lifecycle

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/test/tier"
)

// An ordering holds every pair of steps of which the first stops before the second.
type ordering map[[2]string]bool

// put makes a stop before b, with all that follows from it, unless b stops before a.
func (o ordering) put(a, b string) {
	if a == b || o[[2]string{b, a}] || o[[2]string{a, b}] {
		return
	}
	earlier, later := []string{a}, []string{b}
	for pair := range o {
		if pair[1] == a {
			earlier = append(earlier, pair[0])
		}
		if pair[0] == b {
			later = append(later, pair[1])
		}
	}
	for _, first := range earlier {
		for _, second := range later {
			o[[2]string{first, second}] = true
		}
	}
}

// referencePlan is the planner as the manual tells it: one rule after another,
// strongest first, each tried on every pair, and none against an order that is
// there already. It reports false for a cycle of declared edges.
func referencePlan(hooks []*step) (_ ordering, ok bool) {
	o, all := ordering{}, slices.Clone(hooks)
	if slices.ContainsFunc(hooks, func(s *step) bool { return s.Stage == Server }) {
		all = append(all, &step{Hook: Hook{Name: waitName, Stage: stageWait}})
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b *step) int { return rank(a.Stage) - rank(b.Stage) })
	eachPair := func(first func(a, b *step) bool) {
		for _, b := range all {
			for _, a := range all {
				if first(a, b) {
					o.put(a.Name, b.Name)
				}
			}
		}
	}
	// eachEarlier tries each step against those that were constructed before it, the
	// nearest first, where the stages leave their order open.
	eachEarlier := func(first func(a, b *step, placeOfB int) bool) {
		for i, a := range hooks {
			for j, b := range slices.Backward(hooks[:i]) {
				open := !isFront(a.Stage) && !isFront(b.Stage) && !stagesOrder(a.Stage, b.Stage) && !stagesOrder(b.Stage, a.Stage)
				if open && first(a, b, j) {
					o.put(a.Name, b.Name)
				}
			}
		}
	}

	for _, s := range hooks {
		for _, name := range s.Before {
			if o.put(s.Name, name); !o[[2]string{s.Name, name}] {
				return nil, false
			}
		}
	}
	eachPair(func(a, b *step) bool { return stagesOrder(a.Stage, b.Stage) })
	for i, a := range hooks { // plain hooks of a front stage
		for _, b := range slices.Backward(hooks[:i]) {
			if a.plain && b.plain && a.Stage == b.Stage && isFront(a.Stage) {
				o.put(a.Name, b.Name)
				break
			}
		}
	}
	eachEarlier(func(a, _ *step, placeOfB int) bool { return a.took != nil && a.took.Bit(placeOfB) == 1 })
	eachEarlier(func(a, b *step, _ int) bool { // a may use b, for all that is known
		return !a.Independent && (a.took == nil || b.took == nil || a.Stage == stagePlain && b.Stage == stagePlain)
	})
	eachPair(func(a, b *step) bool { // a is from an fx.Invoke, and may use a module's step whenever that was constructed
		return a.Stage == b.Stage && !isFront(a.Stage) && a.took == nil && !a.Independent && b.Independent
	})
	eachPair(func(a, b *step) bool { return a.Stage == Worker && b.Stage == stagePlain })
	eachPair(func(a, b *step) bool { return a.Stage == stagePlain && rank(b.Stage) > rank(stagePlain) })
	return o, true
}

func drawSteps(t *rapid.T) (hooks []*step) {
	n := rapid.IntRange(1, 12).Draw(t, "steps")
	for i := range n {
		s := &step{Hook: Hook{Name: fmt.Sprint("s", i), Stage: rapid.SampledFrom(slices.Concat(stages, []Stage{stagePlain, stagePlain, Store})).Draw(t, "stage")}}
		if rapid.Bool().Draw(t, "its constructor is known") {
			s.took = new(big.Int).SetBit(new(big.Int), i, 1)
			for j, earlier := range hooks {
				if earlier.took != nil && rapid.Bool().Draw(t, "takes it") {
					s.took.SetBit(s.took, j, 1).Or(s.took, earlier.took)
				}
			}
		}
		s.plain = s.Stage == stagePlain || isFront(s.Stage) && rapid.Bool().Draw(t, "assigned")
		if !s.plain {
			s.Independent = rapid.Bool().Draw(t, "independent")
			if other := rapid.IntRange(0, 4*n).Draw(t, "before"); other < n && other != i {
				s.Before = []string{fmt.Sprint("s", other)}
			}
		}
		hooks = append(hooks, s)
	}
	return hooks
}

func TestThePlannerAgreesWithThePlainReference(t *testing.T) {
	tier.Slow(t)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			hooks := drawSteps(t)
			want, ok := referencePlan(hooks)
			p, err := newPlan(hooks, Config{Timeout: time.Hour})
			if ok != (err == nil) {
				t.Fatalf("got the error %v; the reference has a plan: %t", err, ok)
			}
			if !ok {
				continue
			}
			run, shown := ordering{}, ordering{} // the graph that a stop walks, and the edges that Plan lists
			for _, a := range p.steps {
				for _, b := range p.steps {
					if a != b && p.graph.Path(p.node[a], p.node[b]) != nil {
						run[[2]string{a.Name, b.Name}] = true
					}
				}
			}
			places := map[string]int{}
			for i, s := range p.sorted {
				places[s.Name] = i
			}
			for _, e := range edgesOf(p.links, places) {
				shown.put(e.From, e.To)
			}
			if !maps.Equal(run, want) || !maps.Equal(shown, want) {
				t.Fatalf("the stop follows:\n%v\nthe plan shows:\n%v\nthe reference has:\n%v", run, shown, want)
			}
		}
	})
}
