package lifecycle

import (
	"fmt"
	"slices"
	"time"
)

const waitName = "wait"

// wait keeps the servers serving until callers have noticed, or until end.
func (r *run) wait(end time.Time) StepReport {
	began, config := time.Now(), r.config.Wait
	// Requests were not noted before the signal or the withdrawal, so assume one then.
	unlisted, unnoted := began, r.began
	if t := r.withdrawnAt.Load(); t != nil {
		unlisted, unnoted = *t, *t
	}
	least, most := unlisted.Add(config.Min), earlier(began.Add(config.Max), end)
	r.mu.Lock()
	blind := slices.DeleteFunc(r.plan.in(Server), func(s *step) bool { return r.watched[s.Name] })
	r.mu.Unlock()
	for {
		last := unnoted
		if t := r.lastRequest.Load(); t != nil {
			last = later(last, *t)
		}
		until := later(least, last.Add(config.Quiet))
		if len(blind) > 0 {
			until = unlisted.Add(config.Max)
		}
		switch now := time.Now(); {
		case now.Before(earlier(until, most)):
		case now.Before(least):
			return StepReport{Outcome: Forced, Error: fmt.Sprintf("the deadline cut it short of its minimum of %s", config.Min)}
		case len(blind) > 0 && config.Min < config.Max:
			return StepReport{Outcome: OK, Note: "lasted its maximum, because no traffic is reported by " + listNames(blind)}
		case now.Before(until) && last.After(r.began):
			return StepReport{Outcome: OK, Note: "requests were still arriving at its end"}
		default:
			return StepReport{Outcome: OK}
		}
		select {
		case <-time.After(time.Until(earlier(until, most))):
		case <-r.hurry:
			return StepReport{Outcome: Forced, Error: "skipped"}
		}
	}
}
