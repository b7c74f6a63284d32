package check

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/lifecycle"
)

type diff struct {
	old, now *plan.Order
	common   []pair // in the present stop order
	changes  []string
}

// A pair is one step's index in each plan.
type pair struct{ old, now int }

func (d *diff) say(format string, args ...any) {
	d.changes = append(d.changes, fmt.Sprintf(format, args...))
}

// Diff says in words how now differs from old. Source lines do not count.
func Diff(old, now *plan.Order) []string {
	d := &diff{old: old, now: now}
	d.figure("the deadline", old.Timeout, now.Timeout)
	d.figure("the wait's minimum", old.Wait.Min, now.Wait.Min)
	d.figure("the wait's quiet period", old.Wait.Quiet, now.Wait.Quiet)
	d.figure("the wait's maximum", old.Wait.Max, now.Wait.Max)
	for _, s := range old.Steps {
		if _, stays := now.Find(s.Name); !stays {
			d.say("%s is gone", s.Name)
		}
	}
	for _, i := range now.Sequence {
		if was, ok := old.Find(now.Steps[i].Name); ok {
			d.common = append(d.common, pair{was, i})
			d.step(old.Steps[was], now.Steps[i])
		} else {
			d.say("%s is new, in the stage %s%s%s", now.Steps[i].Name, now.Steps[i].Stage, d.names(", after", now.Previous[i]), d.names(", before", now.Next[i]))
		}
	}
	for _, a := range d.common {
		for _, b := range d.common {
			d.order(a, b)
		}
	}
	for _, e := range now.Dropped {
		if e.Reason == "dependency" && !slices.Contains(old.Dropped, e) {
			d.say("%s now stops after %s, which it takes", e.From, e.To)
		}
	}
	if d.changes == nil && !bytes.Equal(old.WithoutSources().JSON(), now.WithoutSources().JSON()) {
		d.say("the order is the same, but the reasons for it or the latest ends are not")
	}
	return d.changes
}

func (d *diff) figure(what string, old, now time.Duration) {
	if old != now {
		d.say("%s is now %s, and was %s", what, now, old)
	}
}

func (d *diff) step(old, now lifecycle.PlanStep) {
	if old.Stage != now.Stage {
		d.say("%s is now in the stage %s, and was in %s", now.Name, now.Stage, old.Stage)
	}
	// A default reserve follows the deadline, and the wait's its minimum.
	scaled := time.Duration(float64(old.Reserve) * float64(d.now.Timeout) / float64(d.old.Timeout))
	if now.Stage != plan.Wait && (scaled-now.Reserve).Abs() > time.Microsecond {
		d.figure("the reserve of "+now.Name, old.Reserve, now.Reserve)
	}
	d.figure("the own limit of "+now.Name, old.Timeout, now.Timeout)
	d.figure("the lease of "+now.Name, old.Lease, now.Lease)
}

func (d *diff) names(lead string, links []plan.Link) (text string) {
	for _, l := range links {
		text += lead + " " + d.now.Steps[l.Step].Name
		lead = " and"
	}
	return text
}

// order leaves out a change that follows from those of steps in between.
func (d *diff) order(a, b pair) {
	was := func(a, b pair) bool { return d.old.Before(a.old, b.old) }
	is := func(a, b pair) bool { return d.now.Before(a.now, b.now) }
	adjacent := func(before func(a, b pair) bool) bool {
		return !slices.ContainsFunc(d.common, func(c pair) bool { return before(a, c) && before(c, b) })
	}
	first, second := d.now.Steps[a.now], d.now.Steps[b.now].Name
	verb := "stops"
	if first.Stage == lifecycle.Store {
		verb = "closes"
	}
	switch {
	case is(a, b) && !was(a, b) && adjacent(is):
		d.say("%s now %s before %s", first.Name, verb, second)
	case was(a, b) && !is(a, b) && !is(b, a) && adjacent(was):
		d.say("%s no longer %s before %s; they now stop side by side", first.Name, verb, second)
	}
}
