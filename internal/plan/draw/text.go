package draw

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
)

// Text returns the plan as a table for a terminal, in stop order.
func Text(s check.Subject) string {
	p := newPicture(s.Order)
	var w strings.Builder
	fmt.Fprintf(&w, "How %s stops. %s\n", Printable(s.Name), budgetLine(s))
	if s.Has(plan.Wait) {
		fmt.Fprintln(&w, waitLine(s))
	}
	if len(s.Steps) == 0 {
		return w.String() + "It has no hooks, so a stop waits for nothing and closes nothing.\n"
	}
	for _, variant := range s.Variants {
		fmt.Fprintln(&w, Printable(variant))
	}
	fmt.Fprintln(&w)
	table := tabwriter.NewWriter(&w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  STEP\tSTAGE\tRESERVE\tENDS BY\tSOURCE\tAFTER")
	for _, i := range s.Sequence {
		step, mark := s.Steps[i], " "
		if p.longest[i] > 0 {
			mark = "*"
		}
		fmt.Fprintf(table, "%s %s\t%s\t%s\t%s\t%s\t%s\n", mark, Printable(step.Name), Printable(string(step.Stage)),
			Duration(step.Reserve), Duration(step.LatestEnd), Printable(step.Source), Printable(after(s, i)))
	}
	table.Flush()
	fmt.Fprintln(&w, "\n* on the longest path")
	for _, e := range s.Dropped {
		fmt.Fprintf(&w, "Overruled: %s\n", Printable(fmt.Sprintf("%s before %s (%s)", e.From, e.To, e.Reason)))
	}
	return w.String()
}

// after names the steps that one waits for, by reason. It counts those past the first few.
func after(s check.Subject, step int) string {
	const shown = 3
	var reasons, parts []string
	names := map[string][]string{}
	for _, l := range s.Previous[step] {
		if names[l.Reason] == nil {
			reasons = append(reasons, l.Reason)
		}
		names[l.Reason] = append(names[l.Reason], s.Steps[l.Step].Name)
	}
	for _, reason := range reasons {
		list := names[reason]
		if more := len(list) - shown; more > 1 {
			list = append(list[:shown], fmt.Sprintf("%d more", more))
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", strings.Join(list, ", "), reason))
	}
	if parts == nil {
		return "the signal"
	}
	return strings.Join(parts, "; ")
}

func waitLine(s check.Subject) string {
	if s.Wait.Min >= s.Wait.Max {
		return fmt.Sprintf("The wait lasts %s.", Duration(s.Wait.Max))
	}
	var blind []string
	for _, step := range s.Steps {
		if step.Blind {
			blind = append(blind, Printable(step.Name))
		}
	}
	if len(blind) > 0 {
		return fmt.Sprintf("The wait lasts its maximum of %s, because no callers are reported by %s.", Duration(s.Wait.Max), strings.Join(blind, ", "))
	}
	return fmt.Sprintf("The wait lasts from %s to %s, and ends after %s of quiet.", Duration(s.Wait.Min), Duration(s.Wait.Max), Duration(s.Wait.Quiet))
}

// Remarks returns a review's findings and notes, for a terminal.
func Remarks(remarks []check.Remark) string {
	var w strings.Builder
	for _, r := range remarks {
		kind := "finding"
		if r.Note {
			kind = "note"
		}
		if r.Place != "" {
			kind = Printable(r.Place) + ": " + kind
		}
		fmt.Fprintf(&w, "%s: %s\n  fix: %s\n", kind, Printable(r.Text), Printable(r.Fix))
	}
	return w.String()
}
