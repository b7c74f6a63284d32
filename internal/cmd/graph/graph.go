// Package graph carries out scaffold graph.
package graph

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/lifecycle"
)

// Formats are the ways to draw a plan. The first is the default.
var Formats = []string{"text", "json", "mermaid", "dot", "svg", "html"}

// Options say which plan to take, and what to do with it. With none of Check,
// Diff and Update, it is drawn.
type Options struct {
	Path    string // an app's directory, or a plan's file
	App     app.Options
	Callers string
	// Manifests are files, or "-" for In. Name is that of the service's container or image.
	Manifests []string
	In        io.Reader
	Name      string

	Format, Report string
	Check, Update  bool
	Diff           string
}

// Run writes its result to out. A finding or a change is an error too.
func Run(ctx context.Context, o Options, out io.Writer) (err error) {
	// The files come first, so that a mistake in one does not wait for a build.
	var (
		old    *plan.Order
		report *lifecycle.Report
	)
	if o.Diff != "" {
		if old, err = plan.Read(o.Diff); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf(`%w; "scaffold graph --update" writes stop-plan.json`, err)
		}
	} else if o.Report != "" {
		report = new(lifecycle.Report)
		*report, err = plan.ReadReport(o.Report)
	}
	if err != nil {
		return err
	}
	s := &session{Options: o, out: out}
	defer s.close()
	if err := s.load(ctx); err != nil {
		return s.fail(err)
	}
	subject := check.Run(s.service)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !o.Check && !o.Update && old == nil {
		return show(out, subject, o.Format, report)
	}
	if o.Update {
		err = update(out, s.home, subject.Order)
	}
	if old != nil {
		err = s.diff(old)
	}
	if o.Check {
		err = errors.Join(err, s.verdict(append(subject.Remarks, s.remarks...)))
	}
	return err
}

func show(out io.Writer, s check.Subject, format string, report *lifecycle.Report) (err error) {
	var text string
	switch {
	case format == "html":
		text, err = draw.HTML(s, report)
	case format == "svg" && report != nil:
		text = draw.StopSVG(s, *report)
	case report != nil:
		text = draw.StopText(s, *report)
	case format == "json":
		text = string(s.JSON())
	case format == "mermaid":
		text = draw.Mermaid(s.Order)
	case format == "dot":
		text = draw.DOT(s)
	case format == "svg":
		text = draw.SVG(s)
	default:
		text = draw.Text(s)
	}
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}

func update(out io.Writer, home string, order *plan.Order) error {
	changed, err := app.Commit(home, order)
	if err == nil && len(changed) > 0 {
		fmt.Fprintf(out, "Wrote %s.\n", strings.Join(changed, " and "))
	} else if err == nil {
		fmt.Fprintf(out, "%s is up to date.\n", plan.File)
	}
	return err
}

func (s *session) diff(old *plan.Order) error {
	changes := check.Diff(old, s.service.Order)
	if len(changes) == 0 {
		fmt.Fprintf(s.out, "The plan is as in %s.\n", s.Diff)
		return nil
	}
	for _, change := range changes {
		if s.Format == gitHub {
			s.annotate("error", s.placeOf(change), "The stop plan has changed", change.Text)
		} else {
			fmt.Fprintln(s.out, "-", draw.Printable(change.Text))
		}
	}
	return fmt.Errorf("the plan differs from %s; if that is meant, run \"scaffold graph --update\"", s.Diff)
}

func (s *session) verdict(remarks []check.Remark) error {
	if s.Format == gitHub {
		s.annotateAll(remarks)
	} else {
		fmt.Fprint(s.out, draw.Remarks(remarks))
	}
	if slices.ContainsFunc(remarks, func(r check.Remark) bool { return !r.Note }) {
		return errors.New("the check did not pass")
	}
	fmt.Fprintln(s.out, "No findings.")
	return nil
}
