package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle/internal/dag"
)

// A plan is the stop order and its budget. The start runs it backwards.
type plan struct {
	// graph has a node for each step, by its index. Further nodes are joints,
	// which save an edge for each pair of steps in two stages.
	graph   dag.Graph
	steps   []*step // by stage, and the later-constructed first
	sorted  []*step // by stage and name, so that construction order does not show
	node    map[*step]int
	links   []link
	dropped []link

	reserve []time.Duration // by step
	after   []time.Duration // by step: the reserves on the longest path after it
	need    time.Duration   // the reserves on the longest path
}

// A link says that every step in from stops before every step in to.
type link struct {
	from, to []*step
	reason   reason
}

type reason string

// The reasons for an edge, strongest first.
const (
	declared     reason = "declared"
	byStage      reason = "stage"
	dependency   reason = "dependency"
	construction reason = "construction"
)

var stageOrder = []Stage{Registry, stageWait, Server, Consumer, Worker, stagePlain, Client, Store, Monitor}

func rank(stage Stage) int { return slices.Index(stageOrder, stage) }

// isFront reports whether the stage is one through which work enters.
func isFront(stage Stage) bool { return rank(stage) < rank(Worker) }

// stagesOrder reports whether the stages alone put a before b.
func stagesOrder(a, b Stage) bool {
	return rank(a) < rank(b) && b != Consumer && (isFront(a) || a != stagePlain && b != stagePlain)
}

// newPlan orders hooks, which are in the order that they were appended. It
// neither runs nor changes them.
func newPlan(hooks []*step, config Config) (*plan, error) {
	p := &plan{steps: slices.Clone(hooks), node: map[*step]int{}}
	if slices.ContainsFunc(hooks, func(s *step) bool { return s.Stage == Server }) {
		p.steps = append(p.steps, &step{Hook: Hook{Name: waitName, Stage: stageWait}})
	}
	slices.Reverse(p.steps)
	slices.SortStableFunc(p.steps, func(a, b *step) int { return rank(a.Stage) - rank(b.Stage) })
	p.sorted = slices.SortedFunc(slices.Values(p.steps), func(a, b *step) int {
		return cmp.Or(rank(a.Stage)-rank(b.Stage), strings.Compare(a.Name, b.Name))
	})
	for _, s := range p.steps {
		p.node[s] = p.graph.Node()
	}
	byName, err := p.index(hooks)
	if err != nil {
		return nil, err
	}
	if err := p.addDeclared(byName); err != nil {
		return nil, err
	}
	for _, later := range stageOrder {
		p.join(p.where(func(s *step) bool { return stagesOrder(s.Stage, later) }), p.in(later), byStage, true)
	}
	p.addUses(hooks)
	// Where nothing else has placed a plain hook, it comes between Worker and Client.
	p.join(p.in(Worker), p.in(stagePlain), byStage, false)
	p.join(p.in(stagePlain), p.where(func(s *step) bool { return rank(s.Stage) > rank(stagePlain) }), byStage, false)
	return p, p.budget(config)
}

func (p *plan) where(keep func(*step) bool) []*step {
	return slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return !keep(s) })
}

func (p *plan) in(stage Stage) []*step {
	return p.where(func(s *step) bool { return s.Stage == stage })
}

func (p *plan) index(hooks []*step) (map[string]*step, error) {
	byName := map[string]*step{}
	for _, wait := range p.in(stageWait) {
		byName[wait.Name] = wait
	}
	var errs []error
	for _, s := range hooks {
		if err := s.check(); err != nil {
			errs = append(errs, fmt.Errorf("step %q (%s): %w", s.Name, s.source(), err))
		} else if first := byName[s.Name]; first != nil {
			errs = append(errs, fmt.Errorf("two steps are named %q, at %s and %s; rename or remove one", s.Name, first.source(), s.source()))
		}
		byName[s.Name] = s
	}
	return byName, errors.Join(errs...)
}

func (p *plan) addDeclared(byName map[string]*step) error {
	for _, s := range p.sorted {
		for i, name := range slices.Concat(s.Before, s.After) {
			from, to := s, byName[name]
			if to == nil {
				return fmt.Errorf("step %q (%s) is ordered against %q, which is not a step; the steps are: %s",
					s.Name, s.source(), name, listNames(p.steps))
			}
			if i >= len(s.Before) {
				from, to = to, from
			}
			if !p.add(from, to, declared) {
				cycle := from.Name
				for _, n := range p.graph.Path(p.node[to], p.node[from]) {
					cycle += " -> " + p.steps[n].Name
				}
				return fmt.Errorf("the declared stop order has a cycle: %s; change a Before or After, such as at %s", cycle, s.source())
			}
		}
	}
	return nil
}

func (p *plan) add(from, to *step, why reason) bool {
	added := p.graph.Add(p.node[from], p.node[to])
	if added {
		p.links = append(p.links, link{[]*step{from}, []*step{to}, why})
	}
	return added
}

func (p *plan) drop(from, to *step, why reason) {
	p.dropped = append(p.dropped, link{[]*step{from}, []*step{to}, why})
}

// join adds an edge for each pair, except where it would close a cycle. The
// steps in to that already come before the same ones in from share a joint.
func (p *plan) join(from, to []*step, why reason, report bool) {
	if len(from) == 0 || len(to) == 0 {
		return
	}
	nodes := make([]int, len(from))
	for i, s := range from {
		nodes[i] = p.node[s]
	}
	type joint struct{ node, link int }
	joints := map[string]joint{}
	reached := p.graph.Reached(nodes)
	attach := func(t *step) bool {
		behind, others := &reached[p.node[t]], new(big.Int)
		j, ok := joints[string(behind.Bytes())]
		if !ok {
			j = joint{p.graph.Node(), len(p.links)}
			l := link{from: make([]*step, 0, len(from)), reason: why}
			for i, s := range from {
				if behind.Bit(i) == 1 {
					continue
				}
				// One that leads to another needs no edge of its own. Most lead to the next.
				if l.from = append(l.from, s); reached[nodes[i]].Bit(i+1) == 1 && behind.Bit(i+1) == 0 {
					continue
				}
				if others.AndNot(&reached[nodes[i]], behind).SetBit(others, i, 0).Sign() == 0 {
					p.graph.Add(nodes[i], j.node)
				}
			}
			joints[string(behind.Bytes())], p.links = j, append(p.links, l)
		}
		if !p.graph.Add(j.node, p.node[t]) {
			return false
		}
		p.links[j.link].to = append(p.links[j.link].to, t)
		return true
	}
	for _, t := range to {
		for !attach(t) { // the edges added since have led it to more
			reached = p.graph.Reached(nodes)
		}
		for i, behind := 0, &reached[p.node[t]]; report && i < behind.BitLen(); i++ {
			if behind.Bit(i) == 1 {
				p.drop(from[i], t, why)
			}
		}
	}
}

// addUses puts each step before those that it uses, and then before those that
// it may use. Sets of steps are bits, by order appended.
func (p *plan) addUses(hooks []*step) {
	setOf := func(keep func(*step) bool) *big.Int {
		set := new(big.Int)
		for i, s := range slices.Backward(hooks) {
			if keep(s) {
				set.SetBit(set, i, 1)
			}
		}
		return set
	}
	open, overruled := map[Stage]*big.Int{}, map[Stage]*big.Int{}
	for _, stage := range stageOrder {
		overruled[stage] = setOf(func(s *step) bool { return stagesOrder(s.Stage, stage) })
		open[stage] = setOf(func(s *step) bool { // the stages leave the order open
			return !isFront(stage) && !isFront(s.Stage) && !stagesOrder(stage, s.Stage) && !stagesOrder(s.Stage, stage)
		})
	}
	unknown := setOf(func(s *step) bool { return s.took == nil })
	plain := setOf(func(s *step) bool { return s.Stage == stagePlain })

	// behind[i] is the steps that these edges already put after step i.
	behind := make([]big.Int, len(hooks))
	var want, earlier big.Int
	order := func(i int, why reason) {
		earlier.Sub(earlier.SetBit(earlier.SetInt64(0), i, 1), big.NewInt(1))
		want.And(&want, &earlier).And(&want, open[hooks[i].Stage])
		for want.AndNot(&want, &behind[i]).Sign() > 0 {
			t := want.BitLen() - 1
			want.SetBit(&want, t, 0)
			if p.add(hooks[i], hooks[t], why) {
				behind[i].Or(&behind[i], &behind[t]).SetBit(&behind[i], t, 1)
			} else if why == dependency || hooks[i].Stage == hooks[t].Stage {
				p.drop(hooks[i], hooks[t], why)
			}
		}
	}
	for i, s := range hooks {
		if s.took == nil {
			continue
		}
		want.Set(s.took)
		order(i, dependency)
		// Of the dependencies that the stages overrule, report the nearest.
		for want.And(s.took, overruled[s.Stage]); want.Sign() > 0; {
			t := hooks[want.BitLen()-1]
			if want.AndNot(&want, t.took); t.took != s.took && !slices.Contains(s.Before, t.Name) && !slices.Contains(t.After, s.Name) {
				p.drop(s, t, dependency)
			}
		}
	}
	for i, s := range hooks {
		switch {
		case s.Independent:
			continue
		case s.took == nil:
			want.SetInt64(-1)
		case s.Stage == stagePlain:
			want.Or(unknown, plain)
		default:
			want.Set(unknown)
		}
		order(i, construction)
	}
	// Such a step cannot be used by an independent one, but may use it, so
	// their order need not change with the order of the app's modules.
	for _, stage := range stages {
		if !isFront(stage) {
			p.join(p.where(func(s *step) bool { return s.Stage == stage && s.took == nil && !s.Independent }),
				p.where(func(s *step) bool { return s.Stage == stage && s.Independent }), construction, false)
		}
	}
}
