package draw

import (
	"fmt"
	"strings"

	"github.com/lastcall/lastcall/internal/plan/check"
)

// DOT returns the plan in Graphviz's language.
func DOT(s check.Subject) string {
	p := newPicture(s.Order)
	var w strings.Builder
	fmt.Fprintf(&w, `digraph plan {
  graph [compound=true, fontname="Helvetica", labelloc=t, label=%s];
  node [shape=box, style=rounded, fontname="Helvetica", fontsize=11];
  edge [fontname="Helvetica", fontsize=10];
  signal [shape=oval];
`, dotText("How "+s.Name+" stops", budgetLine(s)))
	for i, b := range p.blocks[1:] {
		if !b.boxed() {
			w.WriteString("  " + p.dotStep(b.lanes[0][0]))
			continue
		}
		fmt.Fprintf(&w, "  subgraph %s {\n    graph [label=%s, labeljust=l, fontsize=11, color=gray];\n", p.id(i+1), dotText(b.title()))
		for _, step := range b.steps() {
			w.WriteString("    " + p.dotStep(step))
		}
		for _, lane := range b.lanes {
			for j := 1; j < len(lane); j++ {
				fmt.Fprintf(&w, "    s%d -> s%d [tooltip=%s%s];\n", lane[j-1], lane[j], dotText(b.reason), dotMark(p.onLongest(lane[j-1], lane[j])))
			}
		}
		for _, pair := range b.stacked() {
			fmt.Fprintf(&w, "    s%d -> s%d [style=invis];\n", pair[0], pair[1])
		}
		w.WriteString("  }\n")
	}
	for _, a := range p.arrows {
		// An edge of a cluster is one of its nodes', cut off at the frame.
		from, to, attributes := p.id(a.from), p.id(a.to), dotMark(a.longest)
		if steps := p.blocks[a.from].steps(); len(steps) > 1 {
			from, attributes = fmt.Sprint("s", steps[len(steps)-1]), attributes+", ltail="+from
		}
		if steps := p.blocks[a.to].steps(); len(steps) > 1 {
			to, attributes = fmt.Sprint("s", steps[0]), attributes+", minlen=2, lhead="+to
		}
		fmt.Fprintf(&w, "  %s -> %s [label=%s%s];\n", from, to, dotText(" "+a.reason), attributes)
	}
	return w.String() + "}\n"
}

func (p *picture) dotStep(step int) string {
	return fmt.Sprintf("s%d [label=%s%s];\n", step, dotText(p.cardLines(step)...), dotMark(p.longest[step] > 0))
}

func dotMark(longest bool) string {
	if longest {
		return `, penwidth=2, color="` + accent + `"`
	}
	return ""
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(lines ...string) string {
	for i, line := range lines {
		lines[i] = dotEscaper.Replace(Printable(line))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
