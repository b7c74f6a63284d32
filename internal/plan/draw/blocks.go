package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/lifecycle"
)

// A picture is a plan as every drawing shows it. Steps that have the same
// neighbours share a block, so two stages of 20 steps are joined by one arrow, not 400.
type picture struct {
	*plan.Order
	blocks  []block // each after those that stop before it; the first is the signal
	arrows  []arrow
	longest map[int]int // the steps on the longest path, with their places from 1
}

// A block is steps of one stage. Its lanes stop side by side, and the steps in
// a lane one after another.
type block struct {
	stage  lifecycle.Stage
	lanes  [][]int
	reason string // of the edges within the lanes
}

type arrow struct {
	from, to int    // blocks
	reason   string // empty from the signal
	longest  bool
}

// shortLane is the longest lane that is clearer drawn step by step.
const shortLane = 3

func newPicture(o *plan.Order) *picture {
	p := &picture{Order: o, blocks: []block{{}}, longest: map[int]int{}}
	for at, step := range o.Longest {
		p.longest[step] = at + 1
	}
	for _, b := range p.group() {
		if len(b.lanes) > 1 || len(b.lanes[0]) > shortLane {
			p.blocks = append(p.blocks, b)
			continue
		}
		for _, step := range b.lanes[0] {
			p.blocks = append(p.blocks, block{stage: b.stage, lanes: [][]int{{step}}})
		}
	}
	p.connect()
	return p
}

// group puts together the lanes that nothing but their names tells apart.
func (p *picture) group() []block {
	var blocks []block
	found, taken := map[string]int{}, map[int]bool{}
	for _, first := range p.Sequence {
		if taken[first] {
			continue
		}
		lane, reason := p.laneFrom(first)
		for _, step := range lane {
			taken[step] = true
		}
		stage := p.Steps[first].Stage
		key := fmt.Sprint(stage, reason, p.Previous[first], p.Next[lane[len(lane)-1]])
		if _, ok := found[key]; !ok {
			found[key] = len(blocks)
			blocks = append(blocks, block{stage: stage, reason: reason})
		}
		blocks[found[key]].lanes = append(blocks[found[key]].lanes, lane)
	}
	return blocks
}

// laneFrom follows edges of one reason within a stage, until they fork or join.
func (p *picture) laneFrom(step int) (lane []int, reason string) {
	for lane = []int{step}; len(p.Next[step]) == 1; lane = append(lane, step) {
		next := p.Next[step][0]
		if len(p.Previous[next.Step]) > 1 || p.Steps[next.Step].Stage != p.Steps[step].Stage || next.Reason != cmp.Or(reason, next.Reason) {
			break
		}
		step, reason = next.Step, next.Reason
	}
	return lane, reason
}

func (p *picture) connect() {
	blockOf := map[int]int{}
	for i, b := range p.blocks {
		for _, step := range b.steps() {
			blockOf[step] = i
		}
	}
	found := map[[2]int]int{}
	add := func(from, to int, reason string, longest bool) {
		key := [2]int{from, to}
		if _, ok := found[key]; !ok {
			found[key] = len(p.arrows)
			p.arrows = append(p.arrows, arrow{from: from, to: to, reason: reason})
		}
		if longest {
			p.arrows[found[key]].longest = true
		}
	}
	for _, step := range p.Sequence {
		if len(p.Previous[step]) == 0 {
			add(0, blockOf[step], "", p.longest[step] == 1)
		}
		for _, l := range p.Previous[step] {
			if blockOf[l.Step] != blockOf[step] {
				add(blockOf[l.Step], blockOf[step], l.Reason, p.onLongest(l.Step, step))
			}
		}
	}
}

// onLongest reports whether the edge between two steps is on the longest path.
func (p *picture) onLongest(from, to int) bool {
	return p.longest[from] > 0 && p.longest[to] == p.longest[from]+1
}

func (b block) steps() []int { return slices.Concat(b.lanes...) }

// boxed reports whether the block has several steps, and so a frame.
func (b block) boxed() bool { return len(b.steps()) > 1 }

func (b block) title() string {
	switch n := len(b.steps()); {
	case len(b.lanes) == n:
		return fmt.Sprintf("%d steps side by side", n)
	case len(b.lanes) == 1:
		return fmt.Sprintf("%d steps one after another (%s)", n, b.reason)
	default:
		return fmt.Sprintf("%d chains side by side (%s)", len(b.lanes), b.reason)
	}
}

// columns is how many steps stand in one row of the block.
func (b block) columns() int {
	n := len(b.steps())
	if n == 4 && len(b.lanes) == 4 {
		return 2
	}
	return min(n, 3)
}

// budgetOf is the line of figures on a step's card.
func budgetOf(s lifecycle.PlanStep) string {
	return fmt.Sprintf("reserve %s · ends by %s", Duration(s.Reserve), Duration(s.LatestEnd))
}

// Printable keeps a name on one line, and from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return '\uFFFD'
		}
		return r
	}, text)
}

// budgetLine says how the stop fits in its deadline, and that in the grace period.
func budgetLine(s check.Subject) string {
	deadline := Duration(s.Timeout)
	if s.TimeoutFrom != "" {
		deadline += ", from " + Printable(s.TimeoutFrom)
	}
	line := fmt.Sprintf("Deadline %s; the longest path reserves %s.", deadline, Duration(s.Reserved))
	if s.Grace == 0 {
		return line
	}
	line += " Grace period " + Duration(s.Grace)
	if s.PreStop > 0 {
		line += ", less preStop " + Duration(s.PreStop)
	}
	spare := s.Grace - s.PreStop - s.Timeout
	if spare < 0 {
		return fmt.Sprintf("%s: %s too short.", line, Duration(-spare))
	}
	return fmt.Sprintf("%s: %s to spare.", line, Duration(spare))
}

var stageColours = map[lifecycle.Stage]string{
	lifecycle.Registry: "#9a6bf0", plan.Wait: "#8b95a1", lifecycle.Server: "#2f81f7",
	lifecycle.Consumer: "#12a5b8", lifecycle.Worker: "#2ea44f", plan.Plain: "#a8876a",
	lifecycle.Client: "#c9a012", lifecycle.Store: "#db61a2", lifecycle.Monitor: "#6e7fa3",
}

func colourOf(stage lifecycle.Stage) string { return cmp.Or(stageColours[stage], "#8b95a1") }

// accent marks the longest path.
const accent = "#e8730c"
