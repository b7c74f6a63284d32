// Package check finds what is wrong with a plan, and what has changed in one.
package check

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/lifecycle"
)

// A Service is a plan and what it is held against.
type Service struct {
	Order *plan.Order
	Name  string
	Files fs.FS // the service's directory; nil if the plan came without one
	// Callers may be the zero Kind, which asks for nothing.
	Callers callerkind.Kind
}

// A Subject is a plan with what is known of its service.
type Subject struct {
	*plan.Order
	Name string
	// Grace is the platform's grace period, or 0 if that is not known. PreStop
	// is the part of it that passes before the signal.
	Grace, PreStop time.Duration
	// Remarks are the findings and notes of a review.
	Remarks []Remark
}

// A Remark is something that a review has found.
type Remark struct {
	Note             bool // it is worth knowing, and no failure
	Place, Text, Fix string
}

type review struct{ Subject }

func (r *review) find(place, fix, format string, args ...any) {
	r.Remarks = append(r.Remarks, Remark{Place: place, Fix: fix, Text: fmt.Sprintf(format, args...)})
}

func (r *review) note(place, fix, format string, args ...any) {
	r.find(place, fix, format, args...)
	r.Remarks[len(r.Remarks)-1].Note = true
}

// Run returns the plan with its grace period, its findings and its notes.
func Run(s Service) (Subject, error) {
	r := &review{Subject{Order: s.Order, Name: s.Name}}
	if s.Files != nil {
		if err := r.deployment(s.Files); err != nil {
			return r.Subject, err
		}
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
			r.find(r.placeOf(from), fmt.Sprintf("Give one of them another stage. If the order is meant, declare it, with After: %q on %s.", e.To, e.From),
				"%s takes %s, but stops after it.", e.From, e.To)
		}
	}
	return r.Subject, nil
}

func (r *review) wait(callers callerkind.Kind) {
	switch {
	case r.Wait.Min < callers.Lag.Duration():
		r.find(settings.File, fmt.Sprintf("Set shutdown.wait.min to %s, and shutdown.wait.max to %s.", callers.Min, callers.Max),
			"The wait can end after %s, but %s callers keep an address for %s.", r.Wait.Min, callers.Name, callers.Lag)
	case r.Wait.Max < callers.Cache.Duration():
		r.find(settings.File, fmt.Sprintf("Set shutdown.wait.max to %s, and shutdown.timeout to %s.", callers.Max, callers.Timeout),
			"The wait lasts %s at most, but some callers keep an address for %s.", r.Wait.Max, callers.Cache)
	}
}

func (r *review) placeOf(step int) string { return cmp.Or(r.Steps[step].Source, r.Steps[step].Name) }

func (r *review) step(i int) {
	s, place, window := r.Steps[i], r.placeOf(i), r.Window(i)
	if s.Timeout > window {
		r.find(place, "Lower the step's limit, or raise shutdown.timeout.",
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
	if s.Stage == plan.Plain {
		r.note(place, fmt.Sprintf("If it is a server or a consumer, give it its stage, as in lifecycle.Assign(%q, lifecycle.Server).", s.Name),
			"%s is a plain fx.Hook, and has no stage.", s.Name)
	}
}
