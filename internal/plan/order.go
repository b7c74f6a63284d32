package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// The stages that a plan has beside those that a hook can be given.
const (
	Wait  lifecycle.Stage = "wait"
	Plain lifecycle.Stage = "plain"
)

// An Order is a plan and what follows from it. Steps are known by their index in Steps.
type Order struct {
	lifecycle.Plan
	// Sequence has every step after all those that stop before it.
	Sequence []int
	// Next and Previous are each step's edges, less those that others imply.
	Next, Previous [][]Link
	// Longest is the path whose reserves add up to the most, and Reserved is that sum.
	Longest  []int
	Reserved time.Duration
	// EarliestStart is the part of the minimum wait that comes before each step.
	EarliestStart []time.Duration

	index  map[string]int
	behind []big.Int // for each step, the set of those that stop after it
}

// A Link is the other end of an edge.
type Link struct {
	Step   int
	Reason string
}

// New checks a plan, which may have come from a file, and analyses it.
func New(plan lifecycle.Plan) (*Order, error) {
	if plan.Timeout <= 0 {
		return nil, errors.New("timeout_ns is not positive")
	}
	o := &Order{Plan: plan, index: map[string]int{}}
	for i, s := range plan.Steps {
		if _, taken := o.index[s.Name]; taken {
			return nil, fmt.Errorf("two steps are named %q", s.Name)
		}
		o.index[s.Name] = i
	}
	for _, e := range slices.Concat(plan.Edges, plan.Dropped) {
		for _, name := range []string{e.From, e.To} {
			if _, ok := o.index[name]; !ok {
				return nil, fmt.Errorf("an edge names %q, which is not a step", name)
			}
		}
	}
	edges := make([][]Link, len(plan.Steps))
	for _, e := range plan.Edges {
		from := o.index[e.From]
		edges[from] = append(edges[from], Link{o.index[e.To], e.Reason})
	}
	if o.sort(edges); len(o.Sequence) < len(plan.Steps) {
		return nil, errors.New("its edges form a cycle")
	}
	o.reduce(edges)
	o.measure()
	return o, nil
}

// Find returns the index of the named step.
func (o *Order) Find(name string) (step int, ok bool) {
	step, ok = o.index[name]
	return step, ok
}

// Before reports whether step a stops before step b, directly or not.
func (o *Order) Before(a, b int) bool { return o.behind[a].Bit(b) == 1 }

// Window is the most time that a step can get: when those before it take none.
func (o *Order) Window(step int) time.Duration {
	return o.Steps[step].LatestEnd - o.EarliestStart[step]
}

// Has reports whether any step is of the stage.
func (o *Order) Has(stage lifecycle.Stage) bool {
	return slices.ContainsFunc(o.Steps, func(s lifecycle.PlanStep) bool { return s.Stage == stage })
}

// sort fills Sequence in rounds: those that can begin at the signal, then those
// that wait only for them, and so on. It leaves out the steps on a cycle.
func (o *Order) sort(edges [][]Link) {
	waits := make([]int, len(o.Steps))
	for _, l := range slices.Concat(edges...) {
		waits[l.Step]++
	}
	var round []int
	for i, n := range waits {
		if n == 0 {
			round = append(round, i)
		}
	}
	for len(round) > 0 {
		slices.Sort(round)
		o.Sequence = append(o.Sequence, round...)
		var next []int
		for _, i := range round {
			for _, l := range edges[i] {
				if waits[l.Step]--; waits[l.Step] == 0 {
					next = append(next, l.Step)
				}
			}
		}
		round = next
	}
}

func (o *Order) reduce(edges [][]Link) {
	n := len(o.Steps)
	o.Next, o.Previous, o.behind = make([][]Link, n), make([][]Link, n), make([]big.Int, n)
	place := make([]int, n)
	for at, i := range o.Sequence {
		place[i] = at
	}
	for _, i := range slices.Backward(o.Sequence) {
		slices.SortStableFunc(edges[i], func(a, b Link) int { return cmp.Compare(place[a.Step], place[b.Step]) })
		for _, l := range edges[i] {
			if set := &o.behind[i]; set.Bit(l.Step) == 0 {
				set.Or(set, &o.behind[l.Step]).SetBit(set, l.Step, 1)
				o.Next[i] = append(o.Next[i], l)
			}
		}
	}
	for i, links := range o.Next {
		for _, l := range links {
			o.Previous[l.Step] = append(o.Previous[l.Step], Link{i, l.Reason})
		}
	}
}

func (o *Order) measure() {
	o.EarliestStart = make([]time.Duration, len(o.Steps))
	for _, i := range o.Sequence {
		end := o.EarliestStart[i]
		if o.Steps[i].Stage == Wait {
			end += o.Wait.Min
		}
		for _, l := range o.Next[i] {
			o.EarliestStart[l.Step] = max(o.EarliestStart[l.Step], end)
		}
	}

	total, next := make([]time.Duration, len(o.Steps)), make([]int, len(o.Steps))
	first := -1
	for _, i := range slices.Backward(o.Sequence) {
		next[i] = -1
		for _, l := range o.Next[i] {
			if next[i] < 0 || total[l.Step] > total[i] {
				total[i], next[i] = total[l.Step], l.Step
			}
		}
		if total[i] += o.Steps[i].Reserve; total[i] >= o.Reserved {
			first, o.Reserved = i, total[i]
		}
	}
	for i := first; i >= 0; i = next[i] {
		o.Longest = append(o.Longest, i)
	}
}
