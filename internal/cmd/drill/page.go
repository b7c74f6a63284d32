package drill

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/lifecycle"
)

//go:embed page.html
var pageText string

// A timeline is what only the page shows. Its times count from the drill's start.
type timeline struct {
	clock  clock
	end    time.Duration
	calls  []outcome
	losses map[loss]time.Duration // when each was sent
}

// A picture is bars and labels on one time axis.
type picture struct {
	Width, Height float64
	Marks         []mark
	Labels        []label

	perSecond float64
}

type mark struct {
	X, Y, Width, Height float64
	Class, Title        string
}

type label struct {
	X, Y        float64
	Class, Text string
}

const (
	margin    = 104.0 // for the rows' names
	rowHeight = 22.0
	column    = 4.0 // the width over which calls are summed up
)

func (p *picture) x(at time.Duration) float64 {
	return math.Round(10*(margin+at.Seconds()*p.perSecond)) / 10
}

func (p *picture) bar(from, lasts time.Duration, y, height float64, class, title string) {
	p.Marks = append(p.Marks, mark{p.x(from), y, max(math.Round(p.x(from+lasts)-p.x(from)), 2), height, class, title})
}

// row names the next one, and returns its top.
func (p *picture) row(name string, height float64) float64 {
	p.Labels = append(p.Labels, label{0, p.Height + 14, "", name})
	p.Height += height + 12
	return p.Height - height - 12
}

// WriteHTML writes a page that needs no script and no other file.
func (r Result) WriteHTML(w io.Writer) error {
	t := r.timeline
	p := &picture{Height: 28, perSecond: max(1000/t.end.Seconds(), 5)}
	p.Width = p.x(t.end) + 30
	p.drawFaults(r.Faults)
	p.drawReplicas(r.Stops, t.clock)
	p.drawCalls(t.calls)
	p.drawLosses(t.losses)
	ticks := []time.Duration{time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second}
	tick := ticks[slices.IndexFunc(ticks, func(d time.Duration) bool { return d.Seconds()*p.perSecond >= 70 || d == 30*time.Second })]
	for at := time.Duration(0); at <= t.end; at += tick {
		p.Marks = slices.Insert(p.Marks, 0, mark{p.x(at), 18, 1, p.Height - 18, "grid", ""})
		p.Labels = append(p.Labels, label{p.x(at), 12, "tick", at.String()})
	}
	var tables strings.Builder
	r.printTables(&tables)
	page, err := template.New("").Parse(pageText)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{"Result": r, "Heading": r.heading(), "Picture": p, "Tables": strings.TrimLeft(tables.String(), "\n")})
}

func (p *picture) drawFaults(faults []Fault) {
	if len(faults) == 0 {
		return
	}
	y := p.row("faults", 2*rowHeight)
	labels := 0
	for _, f := range faults {
		title := fmt.Sprintf("%s for %s; it cost %s, and recovery took %s", f, draw.Duration(f.Duration), count(f.Cost, "request"), draw.Duration(f.Recovery))
		p.bar(f.Start+f.Duration, f.Recovery, y+14, 14, "recovery", title)
		p.bar(f.Start, f.Duration, y+14, 14, "fault", title)
		if f.Replica == 0 || f.Backend == "" { // the same one follows in a stop
			labels++
			p.Labels = append(p.Labels, label{p.x(f.Start), y + 40 - 30*float64(labels%2), "small", strings.TrimPrefix(string(f.Backend)+":"+f.Mode, ":")})
		}
	}
}

// drawReplicas puts each in the first lane that is free: its life above, and its stop's steps below.
func (p *picture) drawReplicas(stops []Stop, since clock) {
	const lane = rowHeight + 8
	top := p.row("replicas", 0)
	var free []time.Duration
	for _, s := range slices.SortedFunc(slices.Values(stops), func(a, b Stop) int { return a.Replica - b.Replica }) {
		i := slices.IndexFunc(free, func(at time.Duration) bool { return at < s.launched })
		if i < 0 {
			i, free = len(free), append(free, 0)
		}
		free[i] = s.signalled + s.Duration
		y, name := top+float64(i)*lane, fmt.Sprint("replica ", s.Replica)
		if s.Revision != "" {
			name += ", at " + s.Revision
		}
		p.bar(s.launched, s.ready-s.launched, y, 14, "starting", name+" starts, in "+draw.Duration(s.ready-s.launched))
		p.bar(s.ready, s.signalled-s.ready, y, 14, "serving", name+" serves")
		class := "stopping"
		if len(s.Faults) > 0 && !s.Explained || s.Overdue || s.Contradicted != "" {
			class = "loss"
		}
		p.bar(s.signalled, s.Duration, y, 14, class, strings.Join(slices.Concat([]string{fmt.Sprintf("%s stops, in %s: %s", name, draw.Duration(s.Duration), s.Exit)}, s.Faults), "\n"))
		p.Labels = append(p.Labels, label{p.x(s.ready) + 3, y + 11, "inside", fmt.Sprint(s.Replica)})
		if s.report != nil {
			p.drawSteps(*s.report, since.at(s.report.Began), y+16)
		}
	}
	p.Height += float64(len(free)) * lane
}

func (p *picture) drawSteps(report lifecycle.Report, began time.Duration, y float64) {
	for _, step := range report.Steps {
		class, y := "step", y+5
		if step.Name == "wait" {
			class, y = "wait", y-5
		}
		if step.Outcome != lifecycle.OK {
			class = "failed"
		}
		p.bar(began+step.Start, step.Duration, y, 4, class, strings.TrimSpace(fmt.Sprintf("%s: %s in %s %s", step.Name, step.Outcome, draw.Duration(step.Duration), step.Error)))
	}
}

func (p *picture) drawCalls(calls []outcome) {
	if len(calls) == 0 {
		return
	}
	const height = 100.0 // for four powers of ten
	y := p.row("latency", height)
	for i, text := range []string{"1ms", "10ms", "100ms", "1s"} {
		p.Marks = append(p.Marks, mark{margin, y + height - 25*float64(i), p.Width - margin, 1, "grid", ""})
		p.Labels = append(p.Labels, label{margin - 6, y + height + 4 - 25*float64(i), "scale", text})
	}
	latencies, failures := map[float64][]time.Duration{}, map[float64]map[outcome]int{}
	for _, o := range calls {
		x := column * math.Floor(p.x(o.due)/column)
		if o.kind == "" {
			latencies[x] = append(latencies[x], o.took)
			continue
		}
		if failures[x] == nil {
			failures[x] = map[outcome]int{}
		}
		failures[x][outcome{kind: o.kind, replica: o.replica, explained: o.explained}]++
	}
	for _, x := range slices.Sorted(maps.Keys(latencies)) {
		l := summarize(latencies[x])
		for i, took := range []time.Duration{l.Max, l.P50} {
			h := math.Round(min(max(25*math.Log10(took.Seconds()*1000), 1), height))
			p.Marks = append(p.Marks, mark{x, y + height - h, column - 1, h, []string{"longest", "median"}[i], fmt.Sprintf("median %s, longest %s", draw.Duration(l.P50), draw.Duration(l.Max))})
		}
	}
	y = p.row("failed requests", rowHeight)
	for _, x := range slices.Sorted(maps.Keys(failures)) {
		class, lines := "cost", []string{}
		for o, n := range failures[x] {
			if lines = append(lines, fmt.Sprintf("%d at replica %d: %s", n, o.replica, o.kind)); !o.explained {
				class = "loss"
			}
		}
		slices.Sort(lines)
		p.Marks = append(p.Marks, mark{x, y + 2, column - 1, 16, class, strings.Join(lines, "\n")})
	}
}

func (p *picture) drawLosses(losses map[loss]time.Duration) {
	y, lines := p.row("harmed work", rowHeight), map[float64][]string{}
	for l, at := range losses {
		x := column * math.Floor(p.x(at)/column)
		lines[x] = append(lines[x], string(l.id)+" "+l.what)
	}
	for _, x := range slices.Sorted(maps.Keys(lines)) {
		slices.Sort(lines[x])
		p.Marks = append(p.Marks, mark{x, y + 2, column - 1, 16, "loss", strings.Join(lines[x], "\n")})
	}
}
