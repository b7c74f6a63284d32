package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle/internal/callers"
)

const waitName = "wait"

// lookInterval is how often the wait looks again. A further call can bring its
// end forward, by showing a caller's rhythm.
const lookInterval = 100 * time.Millisecond

// A wait keeps the servers serving until callers have left. Its times are on
// the callers' clock, which counts from when the container was built.
type wait struct {
	*run
	rule  callers.Rule
	blind []*step       // servers that do not report their traffic
	least time.Duration // shutdown.wait.min is over
	most  time.Duration // shutdown.wait.max is over
	end   time.Duration // the deadline leaves no more
}

func (r *run) wait(end time.Time) StepReport {
	config, now := r.waitFor, time.Since(r.built)
	w := wait{run: r, most: now + config.Max, end: end.Sub(r.built), rule: callers.Rule{
		Min: config.Min, Quiet: config.Quiet, Max: config.Max, ByRhythm: len(r.plan.in(Registry)) > 0,
		Withdrawn: r.began.Sub(r.built), Unlisted: now,
	}}
	if byHand := r.withdrawal.Load(); byHand != nil {
		w.rule.Withdrawn, w.rule.Unlisted = byHand.began.Sub(r.built), byHand.confirmed.Sub(r.built)
	}
	w.least = w.rule.Unlisted + config.Min
	w.blind = r.plan.where(func(s *step) bool { return s.blind })
	return w.sitOut()
}

func (w *wait) sitOut() StepReport {
	for {
		limit, now := w.limit(), time.Since(w.built)
		verdicts := w.callers.Judge(w.rule, now)
		w.waitedFor.Store(new(w.reports(verdicts[:min(len(verdicts), maxReported)])))
		until := min(w.wanted(verdicts), limit)
		if now >= until {
			return w.result(verdicts, now)
		}
		select {
		case <-time.After(min(until-now, lookInterval)):
		case <-w.hurry:
			return StepReport{Outcome: Forced, Error: "skipped"}
		}
	}
}

// wanted returns how long the callers need the wait to last.
func (w *wait) wanted(verdicts []callers.Verdict) time.Duration {
	until := max(w.least, w.rule.Withdrawn+w.rule.Quiet)
	if len(w.blind) > 0 {
		until = w.rule.Unlisted + w.rule.Max
	}
	for _, v := range verdicts {
		until = max(until, v.Until)
	}
	return until
}

// limit returns the latest end that leaves each server the time to answer the
// last request that it accepts. Requests that would be cut off even after the
// shortest wait are no reason to refuse all the others.
func (w *wait) limit() time.Duration {
	limit := min(w.most, w.end)
	for _, s := range w.plan.in(Server) {
		if s.Takes == nil || !s.isUp() {
			continue
		}
		takes, err := ask(w.Container, s, "Takes", s.Takes).within(min(lookInterval, limit-time.Since(w.built)))
		if last := s.forceAt.Load().Sub(w.built) - takes; err == nil && takes > 0 && last >= w.least {
			limit = min(limit, last)
		}
	}
	return limit
}

func (w *wait) reports(verdicts []callers.Verdict) (reports []CallerReport) {
	for _, v := range verdicts {
		reports = append(reports, reportOf(v, w.began.Sub(w.built)))
	}
	return reports
}

func (w *wait) result(verdicts []callers.Verdict, now time.Duration) StepReport {
	calling := slices.DeleteFunc(slices.Clone(verdicts), func(v callers.Verdict) bool {
		// Without a registry, the platform has moved the address by now, and the caller will follow it.
		return v.State != callers.Calling || v.ID.Held && !w.rule.ByRhythm
	})
	unproven := slices.DeleteFunc(slices.Clone(verdicts), func(v callers.Verdict) bool { return v.State == callers.Left })
	fixed, cutShort := w.rule.Min == w.rule.Max, now < min(w.most, w.wanted(verdicts))
	const refused = "they will be refused, so raise "
	result := StepReport{Outcome: OK}
	switch {
	case now < w.least:
		result.Outcome, result.Error = Forced, fmt.Sprintf("the deadline cut it short of its minimum of %s", w.rule.Min)
	case fixed && len(calling) > 0:
		result.Note = "requests were still arriving at its end, from " + w.names(calling)
	case fixed:
	case len(calling) > 0 && cutShort:
		result.Outcome = Failed
		result.Error = fmt.Sprintf("it had to end for accepted work to finish, while requests were still arriving from %s; %sshutdown.timeout",
			w.names(calling), refused)
	case len(calling) > 0:
		result.Outcome = Failed
		result.Error = fmt.Sprintf("after its maximum of %s, requests were still arriving from %s; %sshutdown.wait.max, and shutdown.timeout with it",
			w.rule.Max, w.names(calling), refused)
	case cutShort && len(unproven) > 0:
		result.Note = "ended early for accepted work to finish, though these were not known to have left: " + w.names(unproven)
	case len(w.blind) > 0:
		result.Note = "lasted its maximum, because no traffic is reported by " + listNames(w.blind)
	case len(unproven) > 0:
		result.Note = "lasted its maximum, because these were not known to have left: " + w.names(unproven)
	}
	return result
}

// names lists the first few callers.
func (w *wait) names(verdicts []callers.Verdict) string {
	const shown = 3
	var names []string
	for _, caller := range w.reports(verdicts[:min(len(verdicts), shown)]) {
		names = append(names, caller.String())
	}
	if more := len(verdicts) - shown; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// coverLags raises the wait's minimum to the longest Lag.
func (c *Container) coverLags(hooks []*step) {
	for _, s := range hooks {
		if most := c.config.Wait.Max; s.Lag > most && most > 0 {
			c.remarks = append(c.remarks, fmt.Sprintf("the callers of %s may go on calling for %s, and be refused after shutdown.wait.max (%s); raise that", s.Name, s.Lag, most))
		}
		for _, wait := range []*WaitConfig{&c.config.Wait, &c.settings.Wait} {
			wait.Min = max(wait.Min, min(s.Lag, wait.Max))
		}
	}
}
