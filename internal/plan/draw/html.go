package draw

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/lifecycle"
)

//go:embed page.html
var pageText string

// page is what page.html sees.
type page struct {
	check.Subject
	Graph, Stop template.HTML
	Report      *lifecycle.Report
}

// A share is a part of the budget bar.
type share struct {
	Label, Colour string
	Duration      time.Duration
}

// HTML returns the plan as one page that needs no network. report may be nil.
func HTML(s check.Subject, report *lifecycle.Report) (string, error) {
	tmpl, err := template.New("").Funcs(template.FuncMap{"duration": Duration}).Parse(pageText)
	if err != nil {
		return "", err
	}
	p := page{Subject: s, Graph: template.HTML(SVG(s)), Report: report} // the canvas has escaped all text
	if report != nil {
		p.Stop = template.HTML(StopSVG(s, *report))
	}
	var w strings.Builder
	err = tmpl.Execute(&w, p)
	return w.String(), err
}

func (p page) Summary() string { return budgetLine(p.Subject) }

// Deadline counts from the beginning of the grace period.
func (p page) Deadline() time.Duration { return p.PreStop + p.Timeout }

// Shares are preStop and the reserves on the longest path.
func (p page) Shares() (shares []share) {
	if p.PreStop > 0 {
		shares = append(shares, share{"preStop", colourOf(""), p.PreStop})
	}
	for _, i := range p.Longest {
		shares = append(shares, share{p.Steps[i].Name, colourOf(p.Steps[i].Stage), p.Steps[i].Reserve})
	}
	return shares
}

// Percent is d's part of the budget bar.
func (p page) Percent(d time.Duration) string {
	return fmt.Sprintf("%.2f%%", 100*float64(d)/float64(max(p.Grace, p.Deadline())))
}

// Actual describes the named step in the report, if there is one.
func (p page) Actual(name string) string {
	if p.Report == nil {
		return ""
	}
	actual, ok := p.Report.Step(name)
	if !ok {
		return "not in the report"
	}
	return strings.TrimSuffix(Duration(actual.Duration)+", "+result(actual)+": "+actual.Error, ": ")
}
