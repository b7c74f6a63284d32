package drill

import (
	"cmp"
	"fmt"
	"math"
	"slices"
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

	Requests *Requests   `json:"requests,omitempty"`
	Messages *Messages   `json:"messages,omitempty"`
	Never    []Violation `json:"never,omitempty"`
	Stops    []Stop      `json:"stops"`
	Findings []Finding   `json:"findings"`
}

// Requests counts what callers saw.
type Requests struct {
	Sent     int            `json:"sent"`
	Failed   int            `json:"failed"`
	Failures map[string]int `json:"failures"` // by kind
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
}

// A Pause is the longest that a partition had messages waiting and no commit.
type Pause struct {
	Partition string        `json:"partition,omitempty"`
	Duration  time.Duration `json:"duration_ns"`
}

// A Violation counts the rows of a query that should find none.
type Violation struct {
	Name  string `json:"name"`
	Rows  int    `json:"rows"`
	First string `json:"first,omitempty"`
}

// A Stop is how one replica ended.
type Stop struct {
	Replica  int           `json:"replica"`
	Signal   Signal        `json:"signal"`
	Final    bool          `json:"final"`       // after the load, and no restart
	Duration time.Duration `json:"duration_ns"` // from the signal to the exit
	Exit     string        `json:"exit"`
	Overdue  bool          `json:"overdue,omitempty"` // the drill had to kill it
	// The rest is from the replica's own report.
	SlowestStep     string        `json:"slowest_step,omitempty"`
	SlowestDuration time.Duration `json:"slowest_step_ns,omitempty"`
	Faults          []string      `json:"faults,omitempty"`
}

func (s *Stop) describe(report lifecycle.Report) {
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
		Version: 1, Replicas: d.Replicas, Restarts: d.record.restarts, Signal: d.Signal,
		Registry: d.registry.name, CallerLag: d.File.CallerLag, Duration: d.record.loadTime,
		Never: d.record.violations, Stops: d.record.stops,
	}
	if c := d.callers; d.File.hasCallers() {
		r.Requests = &Requests{
			Sent: c.sent, Failures: map[string]int{}, Work: compare(d.ledger.requests, d.record.handled),
			Steady: summarize(c.latencies[false]), Restarting: summarize(c.latencies[true]),
		}
		for f, n := range c.failures {
			r.Requests.Failed += n
			r.Requests.Failures[f.kind] += n
		}
	}
	if d.offsets != nil {
		var owed []id
		r.Messages = &Messages{Sent: len(d.ledger.messages), Unsent: d.record.unsent}
		for _, m := range d.ledger.messages {
			if m.offset >= d.record.positions[m.partition].committed {
				r.Messages.Uncommitted++
			} else if m.work {
				owed = append(owed, m.id)
			}
		}
		r.Messages.Work = compare(owed, d.record.handled)
		r.Messages.Steady, r.Messages.Restarting = d.offsets.pauses()
	}
	r.Findings = d.diagnose(r)
	r.Passed = len(r.Findings) == 0
	return r
}

func compare(owed []id, handled map[id]int) *Work {
	if handled == nil || len(owed) == 0 {
		return nil
	}
	w := &Work{Checked: len(owed)}
	for _, id := range owed {
		switch times := handled[id]; {
		case times == 0:
			w.Lost++
			w.FirstLost = cmp.Or(w.FirstLost, string(id))
		case times > 1:
			w.Duplicated++
		}
	}
	return w
}

func summarize(latencies []time.Duration) Latency {
	if len(latencies) == 0 {
		return Latency{}
	}
	slices.Sort(latencies)
	rank := func(share float64) time.Duration { return latencies[int(math.Ceil(share*float64(len(latencies))))-1] }
	return Latency{Count: len(latencies), P50: rank(0.5), P99: rank(0.99), Max: rank(1)}
}
