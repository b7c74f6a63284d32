package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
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
	except   dag.Set // places in from that are left out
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
	p.keepPlainOrder(hooks)
	p.addUses(hooks)
	// Where nothing else has placed a plain hook, it comes between Worker and Client.
	p.join(p.in(Worker), p.in(stagePlain), byStage, false)
	p.join(p.in(stagePlain), p.where(func(s *step) bool { return rank(s.Stage) > rank(stagePlain) }), byStage, false)
	return p, p.budget(config)
}

// keepPlainOrder gives the plain hooks of a front stage the order that fx gives them. One
// may need the other, as an HTTP gateway needs the gRPC server that was built before it.
func (p *plan) keepPlainOrder(hooks []*step) {
	last := map[Stage]*step{}
	for _, s := range hooks {
		if s.plain && isFront(s.Stage) {
			if earlier := last[s.Stage]; earlier != nil && !p.add(s, earlier, construction) {
				p.drop(s, earlier, construction)
			}
			last[s.Stage] = s
		}
	}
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
		p.links = append(p.links, link{from: []*step{from}, to: []*step{to}, reason: why})
	}
	return added
}

func (p *plan) drop(from, to *step, why reason) {
	p.dropped = append(p.dropped, link{from: []*step{from}, to: []*step{to}, reason: why})
}
