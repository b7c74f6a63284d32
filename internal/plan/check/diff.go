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
	changes  []Change
}

// A pair is one step's index in each plan.
type pair struct{ old, now int }

// A Change is one difference between two plans, in words.
type Change struct {
	Text string
	// About is the step that it concerns, or the key of a setting, or "".
	About string
}

func (d *diff) say(about, format string, args ...any) {
	d.changes = append(d.changes, Change{fmt.Sprintf(format, args...), about})
}

// Diff says in words how now differs from old. Source lines do not count.
func Diff(old, now *plan.Order) []Change {
	d := &diff{old: old, now: now}
	d.figure("shutdown.timeout", "the deadline", old.Timeout, now.Timeout)
	d.figure("shutdown.wait.min", "the wait's minimum", old.Wait.Min, now.Wait.Min)
	d.figure("shutdown.wait.quiet", "the wait's quiet period", old.Wait.Quiet, now.Wait.Quiet)
	d.figure("shutdown.wait.max", "the wait's maximum", old.Wait.Max, now.Wait.Max)
	for _, s := range old.Steps {
		if _, stays := now.Find(s.Name); !stays {
			d.say(s.Name, "%s is gone", s.Name)
		}
	}
	for _, i := range now.Sequence {
		if was, ok := old.Find(now.Steps[i].Name); ok {
			d.common = append(d.common, pair{was, i})
			d.step(old.Steps[was], now.Steps[i])
		} else {
			d.say(now.Steps[i].Name, "%s is new, in the stage %s%s%s", now.Steps[i].Name, now.Steps[i].Stage, d.names(", after", now.Previous[i]), d.names(", before", now.Next[i]))
		}
	}
	for _, a := range d.common {
		for _, b := range d.common {
			d.order(a, b)
		}
	}
	for _, e := range now.Dropped {
		if e.Reason == "dependency" && !slices.Contains(old.Dropped, e) {
			d.say(e.From, "%s now stops after %s, which it takes", e.From, e.To)
		}
	}
	if d.changes == nil && !bytes.Equal(old.WithoutSources().JSON(), now.WithoutSources().JSON()) {
		d.say("", "the order is the same, but the reasons for it or the latest ends are not")
	}
	return d.changes
}

func (d *diff) figure(about, what string, old, now time.Duration) {
	if old != now {
		d.say(about, "%s is now %s, and was %s", what, now, old)
	}
}

func (d *diff) step(old, now lifecycle.PlanStep) {
	if old.Stage != now.Stage {
		d.say(now.Name, "%s is now in the stage %s, and was in %s", now.Name, now.Stage, old.Stage)
	}
	if old.Blind != now.Blind && old.Stage == now.Stage {
		d.say(now.Name, "%s %s its callers", now.Name, map[bool]string{true: "is not known to report", false: "now reports"}[now.Blind])
	}
	// A default reserve follows the deadline, and the wait's its minimum.
	scaled := time.Duration(float64(old.Reserve) * float64(d.now.Timeout) / float64(d.old.Timeout))
	if now.Stage != plan.Wait && (scaled-now.Reserve).Abs() > time.Microsecond {
		d.figure(now.Name, "the reserve of "+now.Name, old.Reserve, now.Reserve)
	}
	d.figure(now.Name, "the own limit of "+now.Name, old.Timeout, now.Timeout)
	d.figure(now.Name, "the lease of "+now.Name, old.Lease, now.Lease)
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
		d.say(first.Name, "%s now %s before %s", first.Name, verb, second)
	case was(a, b) && !is(a, b) && !is(b, a) && adjacent(was):
		d.say(first.Name, "%s no longer %s before %s; they now stop side by side", first.Name, verb, second)
	}
}
