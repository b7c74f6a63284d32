package draw

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/lifecycle"
)

// A span is a step's time in the plan and in a real stop. Either may be missing.
type span struct {
	name     string
	from, by time.Duration // planned; by is 0 for a step that the plan lacks
	actual   *lifecycle.StepReport
}

func spansOf(s check.Subject, r lifecycle.Report) (spans []span, axis time.Duration) {
	for _, i := range s.Sequence {
		sp := span{name: s.Steps[i].Name, from: s.EarliestStart[i], by: s.Steps[i].LatestEnd}
		if actual, ok := r.Step(sp.name); ok {
			sp.actual = &actual
		}
		spans = append(spans, sp)
	}
	for _, actual := range r.Steps {
		if _, planned := s.Find(actual.Name); !planned {
			spans = append(spans, span{name: actual.Name, actual: &actual})
		}
	}
	return spans, max(s.Timeout, r.Duration)
}

func (sp span) bad() bool { return sp.actual != nil && sp.actual.Outcome != lifecycle.OK }

func (sp span) verdict() string {
	if sp.actual == nil {
		return "not in the report"
	}
	text := Duration(sp.actual.Duration) + ", " + result(*sp.actual)
	if sp.by == 0 {
		text += "; not in the plan"
	}
	return text
}

func stopLine(s check.Subject, r lifecycle.Report) string {
	line := fmt.Sprintf("Stopped in %s, of %s allowed (%s).", Duration(r.Duration), Duration(r.Timeout), r.Cause)
	if r.Timeout != s.Timeout {
		line += fmt.Sprintf(" The plan's deadline is %s.", Duration(s.Timeout))
	}
	return line
}

// StopText returns a real stop against its plan, for a terminal.
func StopText(s check.Subject, r lifecycle.Report) string {
	const width = 40
	spans, axis := spansOf(s, r)
	cell := func(d time.Duration) int { return min(max(int(float64(d)/float64(axis)*width), 0), width-1) }
	var w strings.Builder
	fmt.Fprintf(&w, "%s\n\n", Printable(stopLine(s, r)))
	table := tabwriter.NewWriter(&w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "  STEP\t0%*s\tENDS BY\tACTUAL\n", width-1, Duration(axis))
	for _, sp := range spans {
		bar, mark := []rune(strings.Repeat(" ", width)), " "
		for i := cell(sp.from); sp.by > 0 && i <= cell(sp.by); i++ {
			bar[i] = '·'
		}
		if a := sp.actual; a != nil {
			for i := cell(a.Start); i <= cell(a.Start+a.Duration); i++ {
				bar[i] = '█'
			}
		}
		if sp.bad() {
			mark = "!"
		}
		fmt.Fprintf(table, "%s %s\t%s\t%s\t%s\n", mark, Printable(sp.name), string(bar), Duration(sp.by), Printable(sp.verdict()))
	}
	table.Flush()
	fmt.Fprintln(&w, "\n· planned   █ actual   ! forced, abandoned or failed")
	for _, sp := range spans {
		if sp.bad() && sp.actual.Error != "" {
			fmt.Fprintln(&w, Printable(sp.name+": "+sp.actual.Error))
		}
	}
	return w.String()
}

// StopSVG is StopText as a picture.
func StopSVG(s check.Subject, r lifecycle.Report) string {
	const left, track, right, top, line = 220, 460, 250, 100, 24
	spans, axis := spansOf(s, r)
	x := func(d time.Duration) int { return left + min(max(int(float64(d)/float64(axis)*track), 0), track) }
	var c canvas
	c.begin(left+track+right, top+line*len(spans)+margin, "How "+s.Name+" stopped", stopLine(s, r))
	c.draw(`<text class="dim" x="%d" y="68">An outline is the time that the plan allows, and a bar the time that the step took.</text>`, margin)
	for i := range 6 {
		at := axis / 5 * time.Duration(i)
		c.draw(`<text class="dim" x="%d" y="%d" text-anchor="middle">%s</text>`, x(at), top-6, Duration(at))
	}
	for i, sp := range spans {
		y, class := top+i*line, "dim"
		c.draw(`<text x="%d" y="%d">%s</text>`, margin, y+14, shorten(sp.name, 30))
		if sp.by > 0 {
			c.draw(`<rect class="card" x="%d" y="%d" width="%d" height="18" rx="3"/>`, x(sp.from), y+1, max(x(sp.by)-x(sp.from), 1))
		}
		if a := sp.actual; a != nil {
			paint := ""
			if sp.bad() {
				class, paint = "bad", "bad"
			}
			c.draw(`<rect class="%s" fill="%s" x="%d" y="%d" width="%d" height="12" rx="2"><title>%s</title></rect>`,
				paint, colourOf(a.Stage), x(a.Start), y+4, max(x(a.Start+a.Duration)-x(a.Start), 3), a.Error)
		}
		c.draw(`<text class="%s" x="%d" y="%d">%s</text>`, class, left+track+12, y+14, sp.verdict())
	}
	return c.end()
}
