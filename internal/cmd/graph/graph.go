// Package graph carries out scaffold graph.
package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/generate"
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
	service, home, err := load(ctx, o)
	if err != nil {
		return err
	}
	subject, err := check.Run(service)
	if err != nil {
		return err
	}
	if !o.Check && !o.Update && old == nil {
		return show(out, subject, o.Format, report)
	}
	if o.Update {
		err = update(out, home, subject.Order)
	}
	if old != nil {
		err = diff(out, o.Diff, old, subject.Order)
	}
	if o.Check {
		err = errors.Join(err, verdict(out, subject.Remarks))
	}
	return err
}

// load returns the service's directory too, or "" for a plan that has none.
func load(ctx context.Context, o Options) (s check.Service, home string, err error) {
	if info, statErr := os.Stat(o.Path); statErr == nil && !info.IsDir() {
		if o.Update {
			return s, "", errors.New("--update takes the service's directory, not a plan")
		}
		s.Name = "the service"
		if filepath.Base(o.Path) == plan.File {
			home = filepath.Dir(o.Path)
		}
		s.Order, err = plan.Read(o.Path)
	} else {
		var found *app.App
		if found, err = app.Find(ctx, o.Path); err == nil {
			s.Name, home = found.Name, found.Home
			s.Order, err = found.Plan(ctx, o.App)
		}
	}
	var record generate.Record
	if err == nil && home != "" {
		s.Files = os.DirFS(home)
		if record, err = generate.ReadRecord(home); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	s.Name, s.Callers = cmp.Or(record.Name, s.Name), callerkind.Named(cmp.Or(o.Callers, record.Callers))
	return s, home, err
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

func diff(out io.Writer, file string, old, now *plan.Order) error {
	changes := check.Diff(old, now)
	if len(changes) == 0 {
		fmt.Fprintf(out, "The plan is as in %s.\n", file)
		return nil
	}
	for _, change := range changes {
		fmt.Fprintln(out, "-", draw.Printable(change))
	}
	return fmt.Errorf("the plan differs from %s; if that is meant, run \"scaffold graph --update\"", file)
}

func verdict(out io.Writer, remarks []check.Remark) error {
	fmt.Fprint(out, draw.Remarks(remarks))
	if slices.ContainsFunc(remarks, func(r check.Remark) bool { return !r.Note }) {
		return errors.New("the check did not pass")
	}
	fmt.Fprintln(out, "No findings.")
	return nil
}
