// Package check finds what is wrong with a plan, and what has changed in one.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/lifecycle"
)

// A Service is a plan and what it is held against.
type Service struct {
	plan.Inspection // with the settings in its files
	Name            string
	Settings        string // the text of its settings file
	// Callers may be the zero Kind, which asks for nothing.
	Callers    callerkind.Kind
	Deployment deploy.Deployment
	// Replan asks the app for its plan as a target runs it. It is nil for a plan that came without an app.
	Replan func(deploy.Target) (plan.Inspection, *Refusal)
}

// A Subject is a plan with what is known of its service.
type Subject struct {
	*plan.Order
	Name string
	// Grace is the platform's grace period, or 0 if that is not known. PreStop
	// is the part of it that passes before the signal.
	Grace, PreStop time.Duration
	// Variants say how the deployments' variables change the plan.
	Variants []string
	// Remarks are the findings and notes of a review.
	Remarks []Remark
}

// A Remark is something that a review has found. Its Place is FILE or FILE:LINE from the service's
// directory, or else a step's name or source.
type Remark struct {
	Note             bool // it is worth knowing, and no failure
	Place, Text, Fix string
}

type remarks []Remark

func (r *remarks) add(remark Remark) {
	if !slices.Contains(*r, remark) {
		*r = append(*r, remark)
	}
}

func (r *remarks) find(place, fix, format string, args ...any) {
	r.add(Remark{Place: place, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

func (r *remarks) note(place, fix, format string, args ...any) {
	r.add(Remark{Note: true, Place: place, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

// Run returns the plan with its grace period, its findings and its notes.
func Run(s Service) Subject {
	d := deployments{Service: s, subject: Subject{Order: s.Order, Name: s.Name}}
	d.judge()
	d.subject.Remarks = d.remarks
	return d.subject
}

// A review is of one plan.
type review struct {
	plan.Inspection
	remarks
	settings string
}

// reviewPlan returns what is wrong with a plan by itself.
func (s Service) reviewPlan(in plan.Inspection) remarks {
	r := &review{Inspection: in, settings: s.Settings}
	if len(r.Steps) == 0 {
		r.find("", "Run each server and consumer from an fx.Hook, and close each store in one.", "The app has no hooks, so a stop waits for nothing and closes nothing.")
	}
	if r.Has(lifecycle.Server) {
		r.wait(s.Callers)
	}
	for _, i := range r.Sequence {
		r.step(i)
	}
	for _, e := range r.Dropped {
		meant := lifecycle.Edge{From: e.To, To: e.From, Reason: "declared"}
		if from, _ := r.Find(e.From); e.Reason == "dependency" && !slices.Contains(r.Edges, meant) {
			r.dependency(from, e)
		}
	}
	for _, text := range r.Remarks {
		r.note(r.setting("shutdown"), "Change it, unless that is meant.", "%s.", text)
	}
	for _, a := range r.Attempts {
		if a.Serves {
			r.note(a.Place, "Unless it is only for debugging, start it from an OnStart hook.", "Before the start, %s.", a)
		} else {
			r.note(a.Place, "Move that to an OnStart hook, which has a time limit and is undone after a failure.", "Before the start, %s.", a)
		}
	}
	if in.FromShell {
		r.note("", "Give the variables that it needs with --env, or in its manifests.", "The app gave no plan without this shell's variables, so its plan may differ elsewhere.")
	}
	return r.remarks
}

// dependency reports a step that stops after one that it takes.
func (r *review) dependency(from int, e lifecycle.Edge) {
	to, _ := r.Find(e.To)
	if r.Steps[from].Stage == plan.Plain && r.Steps[to].Stage == lifecycle.Server { // as one that adds its routes to the server does
		r.note(r.placeOf(from), "If it calls that server, give it the Server stage too.", "%s takes %s, and stops after it.", e.From, e.To)
		return
	}
	r.find(r.placeOf(from), fmt.Sprintf("Give one of them another stage. If the order is meant, declare it, with After: %q on %s.", e.To, e.From),
		"%s takes %s, but stops after it.", e.From, e.To)
}

// setting returns the place of a key in the settings file.
func (r *review) setting(key string) string { return settingPlace(r.settings, key) }

func settingPlace(text, key string) string {
	if line := settings.Line(text, key); line > 0 {
		return fmt.Sprintf("%s:%d", settings.File, line)
	}
	return settings.File
}

func (r *review) wait(callers callerkind.Kind) {
	switch {
	case r.Wait.Min < callers.Lag.Duration():
		r.find(r.setting("shutdown.wait.min"), fmt.Sprintf("Set shutdown.wait.min to %s, and shutdown.wait.max to %s.", callers.Min, callers.Max),
			"The wait can end after %s, but %s callers keep an address for %s.", r.Wait.Min, callers.Name, callers.Lag)
	case r.Wait.Max < callers.Cache.Duration():
		r.find(r.setting("shutdown.wait.max"), fmt.Sprintf("Set shutdown.wait.max to %s, and shutdown.timeout to %s.", callers.Max, callers.Timeout),
			"The wait lasts %s at most, but some callers keep an address for %s.", r.Wait.Max, callers.Cache)
	}
	if wait, ok := r.Find("wait"); ok && r.Steps[wait].LatestEnd < r.Wait.Max {
		r.find(r.setting("shutdown.wait.max"), fmt.Sprintf("Raise %s, or lower shutdown.wait.max.", r.limit()),
			"The wait may last %s, but the deadline ends it after %s, and leaves the servers no time to drain.", r.Wait.Max, r.Steps[wait].LatestEnd)
	}
}

func (r *review) limit() string { return limitOf(r.Order) }

// limitOf names what sets the deadline.
func limitOf(o *plan.Order) string { return cmp.Or(o.TimeoutFrom, "shutdown.timeout") }

func (r *review) placeOf(step int) string {
	return cmp.Or(r.Places[r.Steps[step].Name], r.Steps[step].Source, r.Steps[step].Name)
}

func (r *review) step(i int) {
	s, place, window := r.Steps[i], r.placeOf(i), r.Window(i)
	if s.Timeout > window {
		r.find(place, "Lower the step's limit, or raise "+r.limit()+".",
			"%s has a limit of %s, but the deadline leaves it %s at most.", s.Name, s.Timeout, window)
	}
	if most := min(window, cmp.Or(s.Timeout, window)); s.Lease > 0 && most > s.Lease {
		r.find(place, fmt.Sprintf("Raise its rebalance_timeout, or its Lease, to %s, or lower shutdown.timeout.", most.Truncate(time.Second)+time.Second),
			"%s may drain for %s, but after %s its work goes to another replica, and its commit is rejected.", s.Name, most, s.Lease)
	}
	if s.Stage == lifecycle.Registry && !r.Has(lifecycle.Server) {
		r.find(place, "Add httpserver.Module(), or give your own server's hook the Server stage with lifecycle.Assign.",
			"%s is a registry, but there is no server to announce, and no wait.", s.Name)
	}
	if s.Blind && r.Wait.Min < r.Wait.Max {
		r.note(place, "One line lets it end sooner: httpwatch.Handler(lc, handler), or grpcwatch.Option(lc) for gRPC.",
			"The wait lasts its maximum of %s, because %s does not report its callers.", r.Wait.Max, s.Name)
	}
	if s.Stage == plan.Plain {
		r.note(place, fmt.Sprintf("If it is a server or a consumer, give it its stage, as in lifecycle.Assign(%q, lifecycle.Server).", s.Name),
			"%s is a plain fx.Hook, and has no stage.", s.Name)
	}
}
