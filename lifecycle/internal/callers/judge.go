package callers

import (
	"cmp"
	"slices"
	"time"
)

// commonCache is the longest that a common client keeps an address which the
// registry has dropped: Spring Cloud's 35 s, and 1 s for a Nacos cluster to agree.
const commonCache = 36 * time.Second

// A Rule is what callers are judged by.
type Rule struct {
	Min, Quiet, Max time.Duration
	// ByRhythm is for callers that each keep their own copy of a registry's
	// list. Without it, a caller has left once it has been silent for Quiet.
	ByRhythm bool
	// Withdrawn is when the withdrawal began, and Unlisted when it was confirmed.
	Withdrawn, Unlisted time.Duration
}

// A State is what is known of a caller. The least reassuring comes first.
type State int

// In the states between Calling and Left, only time shows that a caller has left.
const (
	Calling   State = iota // it has called since the withdrawal, and its next call is due
	Uncounted              // it stands for those that found the table full
	Seldom                 // it was seen too seldom, or too briefly, to judge
	Silent                 // it was already silent at the withdrawal
	Pausing                // its gaps could explain its silence
	Left
)

// A Verdict is one caller at one instant.
type Verdict struct {
	ID    ID
	Last  time.Duration // its latest call
	State State
	// Others says that it stands for all callers that found the table full.
	Others bool
	// Until is how long the wait has to last for it, if it does not call again.
	Until time.Duration
}

// Judge returns the callers that the wait is for, by state and the latest first.
func (t *Table) Judge(rule Rule, now time.Duration) []Verdict {
	var verdicts []Verdict
	judge := func(v Verdict, e *entry) {
		if r := e.read(); r.last >= rule.Withdrawn || rule.ByRhythm && now-r.last <= Memory {
			verdicts = append(verdicts, rule.judge(v, r, now))
		}
	}
	t.mu.RLock()
	for id, e := range t.known {
		judge(Verdict{ID: id}, e)
	}
	if t.others != nil {
		judge(Verdict{Others: true}, t.others)
	}
	t.mu.RUnlock()
	slices.SortFunc(verdicts, func(a, b Verdict) int { return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(b.Last, a.Last)) })
	return verdicts
}

func (rule Rule) judge(v Verdict, r rhythm, now time.Duration) Verdict {
	v.Last, v.State = r.last, Pausing
	proof, due := rule.Quiet, rule.Quiet
	if rule.ByRhythm && !v.ID.FailsOver {
		proof = max(proof, r.proof(max(r.last-rule.Withdrawn, 0)))
		switch {
		case v.Others:
			v.State, proof = Uncounted, never
		case r.last-r.first < rule.acquaintance():
			v.State, proof = Seldom, never
		case r.last+r.due() < rule.Withdrawn:
			v.State, proof = Silent, never
		}
		if rule.isLate(r.last, now) {
			due = max(due, r.due())
		}
	}
	switch silence := now - r.last; {
	case silence >= proof:
		v.State = Left
	case silence < due && r.last >= rule.Withdrawn:
		v.State = Calling
	}
	v.Until = min(r.last+proof, max(rule.Unlisted+rule.Max, r.last+due))
	return v
}

// acquaintance is how long a caller must have been calling for its gaps to
// count. A first burst looks steady until its pause comes, and the longer the
// service had done without that caller, the likelier it is to be a burst.
func (rule Rule) acquaintance() time.Duration {
	return max(2*time.Second, min(rule.Withdrawn/10, rule.Max))
}

// isLate reports whether a call came later than the wait so far allows for. A
// rare caller whose last call came in time is likelier gone than between calls.
func (rule Rule) isLate(call, now time.Duration) bool {
	allowed := rule.Min
	if now-rule.Unlisted > commonCache {
		allowed = max(allowed, commonCache)
	}
	return call-rule.Unlisted > allowed
}
