package drill

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// A Result is what a drill counted. In JSON, durations are nanoseconds.
type Result struct {
	Version   int           `json:"version"`
	Passed    bool          `json:"passed"` // there are no findings
	Replicas  int           `json:"replicas"`
	Restarts  int           `json:"restarts"`
	Signal    Signal        `json:"signal"`
	Registry  string        `json:"registry"`
	CallerLag time.Duration `json:"caller_lag_ns"`
	Duration  time.Duration `json:"duration_ns"` // of the load
	Seed      uint64        `json:"seed"`
	From      string        `json:"from,omitempty"`
	Callers   []Caller      `json:"callers,omitempty"`
	Untried   []string      `json:"untried,omitempty"`

	Requests *Requests   `json:"requests,omitempty"`
	Messages *Messages   `json:"messages,omitempty"`
	Never    []Violation `json:"never,omitempty"`
	Stops    []Stop      `json:"stops"`
	Faults   []Fault     `json:"faults,omitempty"`
	Growth   []Growth    `json:"growth,omitempty"`
	Findings []Finding   `json:"findings"`

	timeline timeline
}

// Requests counts what callers saw.
type Requests struct {
	Sent      int            `json:"sent"`
	Failed    int            `json:"failed"`
	Failures  map[string]int `json:"failures"`  // by kind
	Explained int            `json:"explained"` // of the failed, by a fault
	// Work is about those that were answered with success.
	Work       *Work   `json:"work,omitempty"`
	Steady     Latency `json:"steady"`
	Restarting Latency `json:"restarting"`
}

// Latency describes successful requests, from when each was due to be sent.
type Latency struct {
	Count int           `json:"count"`
	P50   time.Duration `json:"p50_ns"`
	P99   time.Duration `json:"p99_ns"`
	Max   time.Duration `json:"max_ns"`
}

// Messages counts those that Kafka acknowledged to the drill.
type Messages struct {
	Sent   int `json:"sent"`
	Unsent int `json:"unsent"` // not acknowledged, and not counted further
	// Uncommitted were still ahead of the consumers' offsets at the end.
	Uncommitted int `json:"uncommitted"`
	// Ordered is how many the order query listed, and OutOfOrder how many of those came after a later one of their key.
	Ordered    int `json:"ordered"`
	OutOfOrder int `json:"out_of_order"`
	// Work is about the others.
	Work       *Work `json:"work,omitempty"`
	Steady     Pause `json:"steady_pause"`
	Restarting Pause `json:"restarting_pause"`
}

// Work compares what the service took on with what the handled query lists. It
// is missing if the drill file has no such query.
type Work struct {
	Checked    int    `json:"checked"`
	Lost       int    `json:"lost"`
	Duplicated int    `json:"duplicated"`
	FirstLost  string `json:"first_lost,omitempty"`
	// Redelivered came again after a fault, and changed nothing.
	Redelivered int `json:"redelivered,omitempty"`
}

// A Pause is the longest that a partition had messages waiting and no commit.
type Pause struct {
	Partition string        `json:"partition,omitempty"`
	Duration  time.Duration `json:"duration_ns"`
}

// A Violation counts the rows of a query that should find none.
type Violation struct {
	Name    string `json:"name"`
	Rows    int    `json:"rows"`
	First   string `json:"first,omitempty"`
	Earlier int    `json:"earlier,omitempty"` // further rows, which were there before the load
}

// A Stop is how one replica ended.
type Stop struct {
	Replica  int           `json:"replica"`
	Signal   Signal        `json:"signal"`
	Final    bool          `json:"final"`       // after the load, and no restart
	Duration time.Duration `json:"duration_ns"` // from the signal to the exit
	Exit     string        `json:"exit"`
	Overdue  bool          `json:"overdue,omitempty"` // the drill had to kill it
	Restart  int           `json:"restart,omitempty"`
	Revision string        `json:"revision,omitempty"`
	// Explained is set if a backend was failing, so that Faults are no finding.
	Explained bool `json:"explained,omitempty"`
	// Contradicted says why a report that is clean is untrue.
	Contradicted string `json:"contradicted,omitempty"`
	// The rest is from the replica's own report.
	SlowestStep     string        `json:"slowest_step,omitempty"`
	SlowestDuration time.Duration `json:"slowest_step_ns,omitempty"`
	Faults          []string      `json:"faults,omitempty"`

	launched, ready, signalled time.Duration
	success                    bool // by its exit status
	report                     *lifecycle.Report
}

func (s *Stop) describe(report lifecycle.Report) {
	s.report = &report
	for _, step := range report.Steps {
		if step.Duration > s.SlowestDuration {
			s.SlowestStep, s.SlowestDuration = step.Name, step.Duration
		}
		if step.Outcome != lifecycle.OK {
			s.Faults = append(s.Faults, fmt.Sprintf("%s %s: %s", step.Name, step.Outcome, cmp.Or(step.Error, "its time was up")))
		}
	}
	if report.Error != "" {
		s.Faults = append(s.Faults, report.Error)
	}
}

// result is called once the load and every replica have ended.
func (d *drill) result() Result {
	r := Result{
		Version: 1, Replicas: d.Replicas, Restarts: d.record.restarts, Signal: d.Signal, Seed: d.Seed, From: d.From,
		Registry: d.registry.name, CallerLag: d.File.CallerLag, Callers: d.callers.all, Duration: d.record.loadTime, Untried: d.record.untried,
		Never: d.record.violations, Stops: d.record.stops, Faults: d.record.faults, Growth: d.record.samples.growth(),
	}
	if d.File.hasCallers() {
		r.Requests = d.countRequests()
	}
	if d.offsets != nil {
		r.Messages = d.countMessages()
	}
	d.auditStops()
	if requests, messages := r.work(); requests.Checked+messages.Checked == 0 {
		r.Untried = append(r.Untried, "whether accepted work was done, for lack of a handled query")
	}
	if r.Messages != nil && r.Messages.Ordered == 0 {
		r.Untried = append(r.Untried, "the order of each key's messages, which no order query lists")
	}
	if d.Signal == Term && !slices.ContainsFunc(r.Stops, func(s Stop) bool { return !s.Final && s.Signal == Term && s.Revision == "" }) {
		r.Untried = append(r.Untried, "a graceful stop of this version under load, for lack of restarts")
	}
	for _, v := range r.Never {
		if v.Earlier > 0 {
			r.Untried = append(r.Untried, fmt.Sprintf("whether the rows that %q had before the drill came about again", v.Name))
		}
	}
	if d.LongLived && r.Growth == nil {
		r.Untried = append(r.Untried, "growth, which needs Go's figures at /metrics for 4 s")
	}
	r.Findings = d.diagnose(r)
	r.Passed = len(r.Findings) == 0
	r.timeline = timeline{d.clock, d.clock.now(), d.callers.outcomes, map[loss]time.Duration{}}
	for _, l := range d.record.losses {
		r.timeline.losses[l] = d.ledger.issuedAt(l.id)
	}
	return r
}

// countRequests also notes which failures the faults explain.
func (d *drill) countRequests() *Requests {
	q := &Requests{Sent: len(d.callers.outcomes), Failures: map[string]int{}, Work: d.compare(d.ledger.requests)}
	for _, id := range d.ledger.failed {
		if q.Work != nil && d.record.handled[id].times > 1 {
			q.Work.Duplicated++
			d.record.losses = append(d.record.losses, loss{id, "repeated"})
		}
	}
	latencies := map[bool][]time.Duration{}
	for i, o := range d.callers.outcomes {
		if o.kind == "" {
			latencies[o.restarting] = append(latencies[o.restarting], o.took)
			continue
		}
		q.Failed++
		q.Failures[o.kind]++
		if cause := slices.IndexFunc(d.record.faults, func(f Fault) bool { return f.explains(o) }); cause >= 0 {
			q.Explained++
			d.record.faults[cause].Cost++
			d.callers.outcomes[i].explained = true
		}
	}
	q.Steady, q.Restarting = summarize(latencies[false]), summarize(latencies[true])
	return q
}

func (d *drill) countMessages() *Messages {
	var owed []id
	m := &Messages{Sent: len(d.ledger.messages), Unsent: d.record.unsent}
	listed := map[id]bool{}
	for _, id := range d.record.order {
		listed[id] = true
	}
	for _, sent := range d.ledger.messages {
		if sent.offset >= d.record.positions[sent.partition].committed {
			m.Uncommitted++
			d.record.losses = append(d.record.losses, loss{sent.id, "not consumed"})
		} else if sent.work {
			owed = append(owed, sent.id)
		}
		if listed[sent.id] {
			m.Ordered++
		}
	}
	for _, id := range overtaken(d.ledger.messages, d.record.order) {
		m.OutOfOrder++
		d.record.losses = append(d.record.losses, loss{id, "out of order"})
	}
	m.Work = d.compare(owed)
	m.Steady, m.Restarting = d.offsets.pauses()
	return m
}

func (d *drill) auditStops() {
	calls := map[int][]outcome{}
	for _, o := range d.callers.outcomes {
		if o.stopping {
			calls[o.replica] = append(calls[o.replica], o)
		}
	}
	for i := range d.record.stops {
		s := &d.record.stops[i]
		s.Contradicted = s.contradiction(calls[s.Replica], d.clock)
		s.Explained = len(s.Faults) > 0 && !strings.Contains(strings.Join(s.Faults, " "), "panic") &&
			slices.ContainsFunc(d.record.faults, func(f Fault) bool { return f.Replica == s.Replica && f.Start < s.signalled+s.Duration })
	}
}

func summarize(latencies []time.Duration) Latency {
	if len(latencies) == 0 {
		return Latency{}
	}
	slices.Sort(latencies)
	rank := func(share float64) time.Duration { return latencies[int(math.Ceil(share*float64(len(latencies))))-1] }
	return Latency{Count: len(latencies), P50: rank(0.5), P99: rank(0.99), Max: rank(1)}
}
