package drill

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/lastcall/lastcall/internal/plan/draw"
)

// Print writes the result as tables, with the findings last.
func (r Result) Print(w io.Writer) {
	fmt.Fprintln(w, r.heading())
	r.printTables(w)
	fmt.Fprintln(w)
	if m := r.Messages; m != nil && m.Unsent > 0 {
		fmt.Fprintf(w, "Kafka did not acknowledge %s from the drill; they are not counted.\n", count(m.Unsent, "more message"))
	}
	if len(r.Untried) > 0 {
		fmt.Fprintf(w, "Not tried: %s.\n", strings.Join(r.Untried, "; "))
	}
	if r.Passed && len(r.Faults) > 0 {
		fmt.Fprintln(w, "Passed: the faults explain all that failed, and no loss was found.")
	} else if r.Passed {
		fmt.Fprintln(w, "Passed: nothing failed or was lost.")
	}
	for _, f := range r.Findings {
		fmt.Fprintln(w, f)
	}
}

func (r Result) heading() string {
	text := fmt.Sprintf("%s of %s by SIG%s in %s, with --seed %d", count(r.Restarts, "restart"), count(r.Replicas, "replica"), strings.ToUpper(string(r.Signal)), draw.Duration(r.Duration), r.Seed)
	if kills := len(slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return f.Backend != "" })); kills > 0 {
		text += fmt.Sprintf("; %d of them by a kill", kills)
	}
	if r.From != "" {
		text += ", from " + r.From + " to the working tree"
	}
	if r.Requests != nil {
		text += fmt.Sprintf("; %s of %s", count(len(r.Callers), "caller"), r.Registry)
	}
	return text
}

func (r Result) printTables(w io.Writer) {
	for _, section := range []func(row func(cells ...any)){r.counts, r.timings, r.faults, r.stops, r.never, r.growth} {
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		section(func(cells ...any) {
			for _, cell := range cells {
				fmt.Fprint(table, "\t", cell)
			}
			fmt.Fprintln(table)
		})
		if table.Flush(); text.Len() > 0 {
			fmt.Fprint(w, "\n", text.String())
		}
	}
}

func (r Result) counts(row func(...any)) {
	perSecond := func(n int) string { return fmt.Sprintf("%.0f/s", float64(n)/r.Duration.Seconds()) }
	row("", "SENT", "RATE", "LOST", "DUPLICATED", "OUT OF ORDER", "FAILED")
	if q := r.Requests; q != nil {
		failed := fmt.Sprint(q.Failed)
		if q.Failed > 0 {
			var kinds []string
			for _, kind := range slices.Sorted(maps.Keys(q.Failures)) {
				kinds = append(kinds, fmt.Sprintf("%s: %d", kind, q.Failures[kind]))
			}
			failed += " (" + strings.Join(kinds, ", ") + ")"
		}
		if q.Explained > 0 {
			failed += fmt.Sprintf(", %d of them by a fault", q.Explained)
		}
		var lost, duplicated any = "-", "-"
		if q.Work != nil {
			lost, duplicated = q.Work.Lost, q.Work.repeats()
		}
		row("requests", q.Sent, perSecond(q.Sent), lost, duplicated, "-", failed)
	}
	if m := r.Messages; m != nil {
		var lost, duplicated any = m.Uncommitted, "-"
		if m.Work != nil {
			lost, duplicated = m.Uncommitted+m.Work.Lost, m.Work.repeats()
		}
		var late any = "-"
		if m.Ordered > 0 {
			late = m.OutOfOrder
		}
		row("messages", m.Sent, perSecond(m.Sent), lost, duplicated, late, "-")
	}
}

func (w Work) repeats() string {
	if w.Redelivered > 0 {
		return fmt.Sprintf("%d (%d more changed nothing)", w.Duplicated, w.Redelivered)
	}
	return fmt.Sprint(w.Duplicated)
}

func (r Result) faults(row func(...any)) {
	for i, f := range r.Faults {
		if i == 0 {
			row("FAULT", "LASTED", "FAILED REQUESTS", "RECOVERY")
		}
		row(f, draw.Duration(f.Duration), f.Cost, draw.Duration(f.Recovery))
	}
}

func (r Result) growth(row func(...any)) {
	for i, g := range r.Growth {
		if i == 0 {
			row("LONG-LIVED REPLICA", "EARLY", "LATE")
		}
		row(g.Metric, int64(g.Early), int64(g.Late))
	}
}

func (r Result) timings(row func(...any)) {
	row("", "STEADY", "RESTARTING")
	if q := r.Requests; q != nil {
		row("latency, median", draw.Duration(q.Steady.P50), draw.Duration(q.Restarting.P50))
		row("latency, 99%", draw.Duration(q.Steady.P99), draw.Duration(q.Restarting.P99))
		row("latency, longest", draw.Duration(q.Steady.Max), draw.Duration(q.Restarting.Max))
	}
	if m := r.Messages; m != nil {
		row("longest pause of a partition", draw.Duration(m.Steady.Duration), strings.TrimSpace(draw.Duration(m.Restarting.Duration)+" "+m.Restarting.Partition))
	}
}

func (r Result) stops(row func(...any)) {
	row("REPLICA", "STOP", "TOOK", "SLOWEST STEP", "END")
	for _, s := range r.Stops {
		stop, slowest := fmt.Sprint("restart ", s.Restart), "-"
		if s.Final {
			stop = "final"
		}
		if s.SlowestStep != "" {
			slowest = s.SlowestStep + " " + draw.Duration(s.SlowestDuration)
		}
		if s.Explained {
			s.Exit += ", under a fault: " + s.Faults[0]
		}
		row(s.Replica, stop, draw.Duration(s.Duration), slowest, s.Exit)
	}
}

func (r Result) never(row func(...any)) {
	for i, v := range r.Never {
		if i == 0 {
			row("NEVER", "FOUND")
		}
		if v.Earlier > 0 {
			row(v.Name, fmt.Sprintf("%d, and %d from before the drill", v.Rows, v.Earlier))
		} else {
			row(v.Name, v.Rows)
		}
	}
}

// Print writes what a drill would send and ask.
func (f File) Print(w io.Writer) {
	headers := func(h map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(h)) {
			fmt.Fprintf(w, "    with the header %s\n", name) // its value may be a secret
		}
	}
	if f.sendsRequests() {
		fmt.Fprintf(w, "%g requests a second, from callers that are %s behind and wait %s for an answer:\n", f.HTTP.Rate, f.CallerLag, f.HTTP.Timeout)
		for _, r := range f.HTTP.Requests {
			status := "2xx"
			if r.Status != 0 {
				status = fmt.Sprint(r.Status)
			}
			fmt.Fprintf(w, "  %s %s %#q, expecting %s\n", r.Method, r.Path, r.Body, status)
			headers(r.Headers)
		}
	}
	if f.sendsCalls() {
		fmt.Fprintf(w, "%g gRPC calls a second, from callers that are %s behind and wait %s for an answer:\n", f.GRPC.Rate, f.CallerLag, f.GRPC.Timeout)
		for _, c := range f.GRPC.Calls {
			fmt.Fprintf(w, "  %s %#q\n", c.Method, c.Body)
			headers(c.Metadata)
		}
	}
	if f.sendsMessages() {
		fmt.Fprintf(w, "%g messages a second:\n", f.Kafka.Rate)
		for _, m := range f.Kafka.Messages {
			fmt.Fprintf(w, "  to %s, key %#q: %#q\n", m.Topic, m.Key, m.Value)
			headers(m.Headers)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.Settings)) {
		fmt.Fprintf(w, "The replicas get the setting %s\n", key) // its value may be a secret
	}
	queries := f.queries()
	for _, key := range slices.Sorted(maps.Keys(queries)) {
		fmt.Fprintf(w, "%s\n  %s\n", key, strings.TrimSpace(queries[key].SQL+queries[key].Command))
	}
}
