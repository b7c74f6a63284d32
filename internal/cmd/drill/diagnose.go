package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Finding is something that went wrong, with its likely cause and its cure.
type Finding struct {
	Kind  string `json:"kind"` // for programs; the other fields are for people
	What  string `json:"what"`
	Cause string `json:"cause"`
	Cure  string `json:"cure"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s\n  Likely cause: %s\n  Cure: %s\n", f.What, f.Cause, f.Cure)
}

const (
	hardStopCause = "SIGKILL leaves a replica no time to leave the registry, finish its work or commit."
	hardStopCure  = "Stop with SIGTERM, and give the platform a grace period above shutdown.timeout."
)

func (d *drill) diagnose(r Result) []Finding {
	findings := []Finding{} // not null in JSON
	if d.record.cutShort != nil {
		findings = append(findings, *d.record.cutShort)
	}
	return append(findings, slices.Concat(d.failedRequests(), d.lostWork(r), duplicates(r), disorder(r), badStops(r, d.Timeout), falseReports(r), violations(r), growth(r))...)
}

func stillListed(replica int, registry string, waited time.Duration) *Finding {
	return &Finding{
		Kind:  "still_listed",
		What:  fmt.Sprintf("The restarts were cut short: %s still listed replica %d %s after its end.", registry, replica, waited),
		Cause: "The registry did not notice, or could not be reached.",
		Cure:  "Register instances as ephemeral, and see that the registry is well.",
	}
}

func stuckConsumers(waited time.Duration) *Finding {
	return &Finding{
		Kind:  "stuck_partition",
		What:  fmt.Sprintf("The restarts were cut short: a partition had messages waiting, and no commit for %s.", waited),
		Cause: "A message keeps failing, or the group waits for a member that is gone.",
		Cure:  "Read the replicas' output (--logs). Set kafka.consumer.NAME.dead_letter_topic, or lower its session_timeout.",
	}
}

func noRecovery(f Fault, what string, waited time.Duration) *Finding {
	return &Finding{
		Kind:  "no_recovery",
		What:  fmt.Sprintf("The restarts were cut short: %s after the %s, %s.", waited, f, what),
		Cause: "The service does not replace a broken connection, or gives up after an error.",
		Cure:  "Read the replicas' output (--logs). Give each call a deadline, and use clients that connect again.",
	}
}

func disorder(r Result) []Finding {
	if r.Messages == nil || r.Messages.OutOfOrder == 0 {
		return nil
	}
	return []Finding{{"out_of_order", count(r.Messages.OutOfOrder, "message") + " had been handled after a later one of the same key.",
		"The handler returns before its work is done, or hands it to workers that ignore the key.",
		"Finish the work before returning. For concurrency set Subscription.Pool, which keeps each key's order."}}
}

func falseReports(r Result) []Finding {
	untrue := slices.DeleteFunc(slices.Clone(r.Stops), func(s Stop) bool { return s.Contradicted == "" })
	if len(untrue) == 0 {
		return nil
	}
	return []Finding{{"false_report",
		fmt.Sprintf("%s claimed to be clean, and %s not. The first, of replica %d: %s.", count(len(untrue), "stop"), map[bool]string{true: "was", false: "were"}[len(untrue) == 1], untrue[0].Replica, untrue[0].Contradicted),
		"The stop cannot see these callers or this work, so no alert would tell of the loss.",
		"Let the wait follow callers, with shutdown.wait.max above min. Make each server a step that reports its requests."}}
}

func growth(r Result) (findings []Finding) {
	for _, g := range r.Growth {
		if g.Grew {
			findings = append(findings, Finding{"growth", fmt.Sprintf("The long-lived replica's %s grew from %.0f to %.0f.", g.Metric, g.Early, g.Late),
				"Something is kept for each request, message, rebalance or new connection.", "Set admin.pprof, and compare two profiles."})
		}
	}
	return findings
}

func (d *drill) failedRequests() (findings []Finding) {
	var turnedAway, cutOff, unrelated int
	var example string
	var longest time.Duration // that a caller which was turned away keeps an address
	for _, o := range d.callers.outcomes {
		switch {
		case o.kind == "" || o.explained:
		case !o.stopping:
			unrelated, example = unrelated+1, cmp.Or(example, o.detail)
		case o.kind == refused || o.kind == "status 503" || o.kind == "status Unavailable":
			turnedAway, longest = turnedAway+1, max(longest, d.callers.all[o.caller].Cache, d.File.CallerLag)
		default:
			cutOff++
		}
	}
	add := func(kind string, n int, what, cause, cure string) {
		if n > 0 {
			findings = append(findings, Finding{kind, count(n, "request") + " " + what, cause, cure})
		}
	}
	add("unrelated_failure", unrelated, "failed at replicas that were not stopping. The first: "+example,
		"The service is overloaded, has a fault, or says that it is ready too soon.",
		"Read the replicas' output (--logs), or lower --request-rate.")
	if d.Signal == Kill {
		add("hard_stop", turnedAway+cutOff, "failed at replicas that had been killed.", hardStopCause, hardStopCure)
		return findings
	}

	enough := longest.Truncate(time.Second) + time.Second
	waitCure := fmt.Sprintf("Set shutdown.wait.min to %s, shutdown.wait.max no lower, and shutdown.timeout well above them.", enough)
	if longest > d.File.CallerLag {
		waitCure = fmt.Sprintf("Set shutdown.wait.max to %s, shutdown.timeout well above it, and shutdown.wait.min above %s.", longest+3*time.Second, d.File.CallerLag)
	}
	drainCure := "Raise shutdown.timeout, or end long requests when lifecycle.Stopping(ctx) closes."
	if !d.subject.lastcall {
		waitCure = fmt.Sprintf("Keep serving for %s after SIGTERM, as Lastcall's shutdown.wait.min does.", enough)
		drainCure = `Finish the requests in flight before the exit, and retire connections with "Connection: close".`
	}
	add("short_wait", turnedAway, "reached a replica that no longer served.",
		fmt.Sprintf("Callers keep an address for %s, and the replica did not wait that long.", longest), waitCure)
	add("cut_off", cutOff, "had no good answer from a replica that was stopping.",
		"The replica closed a connection that was in use, or something that its handlers needed.", drainCure)
	return findings
}

func (d *drill) lostWork(r Result) (findings []Finding) {
	if m := r.Messages; m != nil && m.Uncommitted > 0 {
		findings = append(findings, Finding{"uncommitted", count(m.Uncommitted, "message") + " had not been consumed at the end.",
			"A message keeps failing, or the consumers cannot commit.",
			"Read the replicas' output (--logs). If the message is bad, correct the drill file or set kafka.consumer.NAME.dead_letter_topic."})
	}
	requests, messages := r.work()
	if lost := requests.Lost + messages.Lost; lost > 0 && len(d.record.handled) == 0 {
		return append(findings, Finding{"nothing_handled", fmt.Sprintf("The handled query lists none of the %d ids that were accepted.", lost),
			"The service drops this load, or the query's first column does not hold " + placeholder + ".",
			"Correct the drill file, and read the replicas' output (--logs)."})
	}
	if messages.Lost > 0 {
		findings = append(findings, Finding{"early_acknowledgement",
			fmt.Sprintf("%s had been committed, and never handled. The first: %s", count(messages.Lost, "message"), messages.FirstLost),
			"The handler acknowledges a message before its work is done, or hides an error.",
			"Return nil only once the work is safe. For concurrency set Subscription.Pool, and start no goroutine."})
	}
	if requests.Lost > 0 {
		f := Finding{"accepted_and_lost",
			fmt.Sprintf("%s had been answered with success, and never handled. The first: %s", count(requests.Lost, "request"), requests.FirstLost),
			"The answer comes before the work is safe, and the stop does not wait for that work.",
			"Do the work before answering, or give it to a worker pool, which a stop finishes."}
		switch {
		case r.Messages != nil && r.Messages.Uncommitted > 0:
			f.Cause, f.Cure = "If a consumer does their work, it may still wait in Kafka.", "Mend the consumers first, or raise --timeout for slow ones, and drill again."
		case d.Signal == Kill:
			f.Cause, f.Cure = "The work was only in memory when the replica was killed.", "Store or publish the work before answering."
		}
		findings = append(findings, f)
	}
	return findings
}

// work returns zeros for what was not checked.
func (r Result) work() (requests, messages Work) {
	if r.Requests != nil && r.Requests.Work != nil {
		requests = *r.Requests.Work
	}
	if r.Messages != nil && r.Messages.Work != nil {
		messages = *r.Messages.Work
	}
	return requests, messages
}

func duplicates(r Result) []Finding {
	requests, messages := r.work()
	if requests.Duplicated+messages.Duplicated == 0 {
		return nil
	}
	f := Finding{"duplicates",
		fmt.Sprintf("The work of %s and %s was handled more than once.", count(messages.Duplicated, "message"), count(requests.Duplicated, "request")),
		"A replica gave up a partition without committing what it had finished, or work was repeated after an error.",
		"Read the replicas' output (--logs). If handlers were cancelled, raise shutdown.timeout or kafka.consumer.NAME.rebalance_timeout."}
	if len(r.Faults) > 0 {
		f.Cause = "A fault kept a commit or an answer from arriving, and the work was done again."
		f.Cure = "Make handlers safe to repeat, as kafka.Once does. List the repeats that change nothing in the third column of handled."
	} else if r.Signal == Kill {
		f.Cause = "What a killed replica had finished since its last commit is delivered again."
		f.Cure = "Keep handlers safe to repeat. A lower kafka.consumer.NAME.commit_interval repeats less."
	}
	return []Finding{f}
}

func badStops(r Result, timeout time.Duration) (findings []Finding) {
	var overdue int
	var unclean []Stop
	for _, s := range r.Stops {
		if s.Overdue {
			overdue++
		} else if len(s.Faults) > 0 && !s.Explained {
			unclean = append(unclean, s)
		}
	}
	if overdue > 0 {
		findings = append(findings, Finding{"overdue_stop", fmt.Sprintf("%s had not ended %s after SIGTERM, and had to be killed.", count(overdue, "replica"), timeout),
			"It ignores SIGTERM, or its stop has no deadline.", "Give the stop a deadline; if that is longer than --timeout, raise --timeout."})
	}
	if len(unclean) > 0 {
		findings = append(findings, Finding{"unclean_stop",
			fmt.Sprintf("%s did not end cleanly. The first, of replica %d: %s", count(len(unclean), "stop"), unclean[0].Replica, strings.Join(unclean[0].Faults, "; ")),
			"A step failed, its work outlasted its time, or callers outlasted the wait.",
			"If it was forced or abandoned, raise shutdown.timeout, or end long work when lifecycle.Stopping(ctx) closes."})
	}
	return findings
}

func violations(r Result) (findings []Finding) {
	for _, v := range r.Never {
		if v.Rows > 0 {
			findings = append(findings, Finding{"never", fmt.Sprintf("The query for %q found %s. The first: %q", v.Name, count(v.Rows, "row"), v.First),
				"Work was interrupted half way or done twice.",
				"Make each piece of work one transaction that is safe to repeat."})
		}
	}
	return findings
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
