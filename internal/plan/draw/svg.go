package draw

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"github.com/lastcall/lastcall/internal/plan/check"
)

//go:embed svg.css
var svgStyle string

// A canvas collects SVG. Its draw escapes every string that it is given.
type canvas struct{ strings.Builder }

func (c *canvas) draw(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = html.EscapeString(Printable(text))
		}
	}
	fmt.Fprintf(c, format+"\n", args...)
}

// begin opens a picture under a title and a line of explanation.
func (c *canvas) begin(width, height int, title, subtitle string) {
	c.draw(`<svg xmlns="http://www.w3.org/2000/svg" class="lastcall" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" style="min-width: %dpx" aria-label="%s">`,
		width, height, width*4/5, title) // in a page it scrolls, and does not shrink past reading
	c.WriteString("<style>\n" + svgStyle + "</style>\n")
	c.draw(`<rect class="paper" width="%d" height="%d"/>`, width, height)
	c.draw(`<text class="title" x="%d" y="30">%s</text>`, margin, title)
	c.draw(`<text class="dim" x="%d" y="50">%s</text>`, margin, subtitle)
}

func (c *canvas) end() string { return c.String() + "</svg>\n" }

// shorten keeps both ends of a long text, as either may tell it from another.
func shorten(text string, most int) string {
	r := []rune(text)
	if len(r) <= most {
		return text
	}
	return string(r[:most/2]) + "…" + string(r[len(r)-(most-1)/2:])
}

// SVG returns the plan as a picture that follows the viewer's light or dark theme.
func SVG(s check.Subject) string {
	p := newPicture(s.Order)
	l := p.layOut(680, 88)
	var c canvas
	c.begin(l.width, l.height, "How "+s.Name+" stops", budgetLine(s))
	c.draw(`<text class="dim" x="%d" y="68">An arrow says why a step stops first. The longest path is orange and bold.</text>`, margin)
	for i, a := range p.arrows {
		c.arrow(a, l.routes[i])
	}
	for i, b := range p.blocks {
		p.drawBlock(&c, b, l.blocks[i])
	}
	return c.end()
}

func longestClass(longest bool) string {
	if longest {
		return " longest"
	}
	return ""
}

func (c *canvas) arrow(a arrow, route []*slot) {
	var path strings.Builder
	var from, to point
	for i, next := range route[1:] {
		s := route[i]
		from, to = point{s.port(next, s.below), s.y + s.row.height}, point{next.port(s, next.above), next.y}
		if i == 0 {
			fmt.Fprintf(&path, "M%d %d", from.x, s.y+s.height)
		}
		if next.height > 0 {
			to.y -= 7 // for the head
		}
		middle := (from.y + to.y) / 2
		fmt.Fprintf(&path, "V%dC%d %d %d %d %d %d", from.y, from.x, middle, to.x, middle, to.x, to.y)
	}
	c.draw(`<g class="arrow%s"><path d="%s"/><path class="head" d="M%d %dl-4 -8h8z"/>`, longestClass(a.longest), path.String(), to.x, to.y+7)
	c.draw(`<text x="%d" y="%d">%s</text></g>`, (from.x+to.x)/2, (from.y+to.y)/2+3, a.reason)
}

func (p *picture) drawBlock(c *canvas, b block, at *slot) {
	corner := at.point
	switch {
	case b.lanes == nil:
		c.draw(`<rect class="frame" x="%d" y="%d" width="%d" height="%d" rx="15"/>`, at.x, at.y, at.width, at.height)
		c.draw(`<text class="name" x="%d" y="%d" text-anchor="middle">signal</text>`, at.x+at.width/2, at.y+19)
	case b.boxed():
		c.draw(`<rect class="frame" x="%d" y="%d" width="%d" height="%d" rx="8"/>`, at.x, at.y, at.width, at.height)
		c.draw(`<text class="dim" x="%d" y="%d">%s</text>`, at.x+framePad, at.y+19, b.title())
		corner = point{at.x + framePad, at.y + framePad + frameTitle}
	}
	cells, _ := b.cells()
	for _, lane := range b.lanes {
		for i, step := range lane {
			turn := ""
			if len(lane) > 1 {
				turn = fmt.Sprintf("%d. ", i+1)
			}
			p.drawCard(c, step, turn, point{corner.x + cells[0].x*(cardWidth+cardGap), corner.y + cells[0].y*(cardHeight+cardGap)})
			cells = cells[1:]
		}
	}
}

func (p *picture) drawCard(c *canvas, step int, turn string, at point) {
	s := p.Steps[step]
	c.draw(`<g class="step%s" data-step="%d" transform="translate(%d %d)"><title>%s</title>`, longestClass(p.longest[step] > 0), step, at.x, at.y, s.Name)
	c.draw(`<rect class="card" width="%d" height="%d" rx="6"/><rect x="5" y="8" width="4" height="%d" rx="2" fill="%s"/>`, cardWidth, cardHeight, cardHeight-16, colourOf(s.Stage))
	c.draw(`<text class="name" x="16" y="19">%s</text>`, turn+shorten(s.Name, 26-len(turn)))
	c.draw(`<text class="dim" x="16" y="35">%s</text>`, budgetOf(s))
	c.draw(`<text class="dim" x="16" y="51">%s</text></g>`, strings.TrimSuffix(string(s.Stage)+" · "+shorten(s.Source, 33-len(s.Stage)), " · "))
}
