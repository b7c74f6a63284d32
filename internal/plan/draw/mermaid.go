package draw

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lastcall/lastcall/internal/plan"
)

// MermaidMark is the first line of a Mermaid picture. A README's is found by it.
const MermaidMark = "%% drawn by scaffold graph"

// Mermaid returns the plan as a flowchart.
func Mermaid(o *plan.Order) string {
	p := newPicture(o)
	var w strings.Builder
	fmt.Fprintf(&w, "%s\nflowchart TB\n  signal([\"signal · deadline %s\"])\n", MermaidMark, Duration(o.Timeout))
	for i, b := range p.blocks[1:] {
		if !b.boxed() {
			w.WriteString("  " + p.mermaidStep(b.lanes[0][0]))
			continue
		}
		fmt.Fprintf(&w, "  subgraph %s[\"%s\"]\n    direction TB\n", p.id(i+1), mermaidText(b.title()))
		for _, step := range b.steps() {
			w.WriteString("    " + p.mermaidStep(step))
		}
		for _, lane := range b.lanes {
			for j := 1; j < len(lane); j++ {
				fmt.Fprintf(&w, "    s%d %s s%d\n", lane[j-1], mermaidArrow(p.onLongest(lane[j-1], lane[j])), lane[j])
			}
		}
		for _, pair := range b.stacked() {
			fmt.Fprintf(&w, "    s%d ~~~ s%d\n", pair[0], pair[1])
		}
		fmt.Fprintf(&w, "  end\n  style %s fill:none,stroke:#8b95a1\n", p.id(i+1))
	}
	for _, a := range p.arrows {
		link := mermaidArrow(a.longest)
		if a.reason != "" {
			link += `|"` + mermaidText(a.reason) + `"|`
		}
		fmt.Fprintf(&w, "  %s %s %s\n", p.id(a.from), link, p.id(a.to))
	}
	if len(o.Longest) > 0 {
		var ids []string
		for _, step := range o.Longest {
			ids = append(ids, "s"+strconv.Itoa(step))
		}
		fmt.Fprintf(&w, "  classDef longest stroke:%s,stroke-width:2px\n  class %s longest\n", accent, strings.Join(ids, ","))
	}
	return w.String()
}

// id names a block in Mermaid and DOT.
func (p *picture) id(block int) string {
	switch b := p.blocks[block]; {
	case block == 0:
		return "signal"
	case b.boxed():
		return "cluster" + strconv.Itoa(block)
	default:
		return "s" + strconv.Itoa(b.lanes[0][0])
	}
}

// stacked returns the pairs of steps to join by unseen edges, so that many
// lanes are drawn as columns and not as one long row.
func (b block) stacked() [][2]int {
	var pairs [][2]int
	for i, lane := range b.lanes[min(b.columns(), len(b.lanes)):] {
		above := b.lanes[i]
		pairs = append(pairs, [2]int{above[len(above)-1], lane[0]})
	}
	return pairs
}

// cardLines are the lines of a step's box in Mermaid and DOT.
func (p *picture) cardLines(step int) []string {
	s := p.Steps[step]
	lines := []string{fmt.Sprintf("%s (%s)", s.Name, s.Stage), budgetOf(s), s.Source}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func (p *picture) mermaidStep(step int) string {
	lines := p.cardLines(step)
	for i, line := range lines {
		lines[i] = mermaidText(line)
	}
	return fmt.Sprintf("s%d[\"%s\"]\n", step, strings.Join(lines, "<br>"))
}

func mermaidArrow(longest bool) string {
	if longest {
		return "==>"
	}
	return "-->"
}

// mermaidText writes as entities whatever Mermaid could take for its own
// syntax, for HTML or for Markdown.
func mermaidText(text string) string {
	var w strings.Builder
	for _, r := range Printable(text) {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-/()", r) {
			w.WriteRune(r)
		} else {
			fmt.Fprintf(&w, "#%d;", r)
		}
		if r == '\\' { // even as an entity it would make a line break of an n
			w.WriteRune('\u2060')
		}
	}
	return w.String()
}
