// Package draw turns what the lifecycle knows into text for people.
package draw

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

const barWidth = 20

// Timeline writes a stop as a table with a bar for each step.
func Timeline(w io.Writer, r lifecycle.Report) {
	fmt.Fprintf(w, "Stopped in %s, of %s allowed (%s)\n\n", Duration(r.Duration), Duration(r.Timeout), r.Cause)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  STEP\t\tSTART\tTOOK\tRESULT")
	for _, s := range r.Steps {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", s.Name, bar(s, r.Duration), Duration(s.Start), Duration(s.Duration), result(s))
	}
	table.Flush()

	fmt.Fprintln(w)
	for _, s := range r.Steps {
		if s.Note != "" {
			fmt.Fprintf(w, "%s: %s\n", s.Name, s.Note)
		}
		if s.Outcome != lifecycle.OK {
			fmt.Fprintf(w, "%s: %s\n", s.Name, cmp.Or(s.Error, string(s.Outcome)))
		}
	}
	if r.Error != "" {
		fmt.Fprintln(w, "The service failed:", r.Error)
	}
	if r.Clean() {
		fmt.Fprintln(w, "Nothing was forced, abandoned or failed.")
	}
}

// bar marks the step's part of the whole stop, with at least one cell.
func bar(s lifecycle.StepReport, total time.Duration) string {
	cell := func(d time.Duration) int { return int(d * barWidth / max(total, 1)) }
	from := min(max(cell(s.Start), 0), barWidth-1)
	to := min(max(cell(s.Start+s.Duration), from+1), barWidth)
	return strings.Repeat("·", from) + strings.Repeat("█", to-from) + strings.Repeat("·", barWidth-to)
}

func result(s lifecycle.StepReport) string {
	text := string(s.Outcome)
	if s.Finished > 0 {
		text += fmt.Sprintf(", %d finished", s.Finished)
	}
	if s.Failed > 0 {
		text += fmt.Sprintf(", %d failed", s.Failed)
	}
	if s.Abandoned > 0 {
		text += fmt.Sprintf(", %d abandoned", s.Abandoned)
	}
	return text
}

// Duration returns d in milliseconds or, from a second on, in seconds.
func Duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%gs", float64(d.Round(10*time.Millisecond).Milliseconds())/1000)
}
