// Package add carries out scaffold add.
package add

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/edit"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/progress"
)

// Options are what the user asked for.
type Options struct {
	Modules     []string
	Dir, At     string
	DB, Runtime string
	DryRun      bool
}

// Run adds the modules to the app, or leaves every file as it was. The diff and
// the advice go to out, and progress to log.
func Run(ctx context.Context, o Options, out, log io.Writer) error {
	j := &job{Options: o, out: out, log: log}
	if err := j.parse(); err != nil {
		return err
	}
	err := progress.Step(log, "Reading the code", func(note func(string)) (err error) {
		j.app, err = edit.Find(ctx, o.Dir, o.At, note)
		return err
	})
	if err == nil {
		err = j.run(ctx)
	}
	if errors.Is(err, edit.ErrNoApp) {
		return fmt.Errorf("%w\n%s", err, toPaste(j.modules, j.linked()))
	}
	return err
}

func (j *job) parse() error {
	if j.DB != "" && !slices.Contains(generate.Databases, j.DB) {
		return generate.OptionError(fmt.Sprintf("--db: unknown value %q; choose from %s", j.DB, strings.Join(generate.Databases, ", ")))
	}
	for word := range strings.SplitSeq("lifecycle,"+strings.Join(j.Modules, ","), ",") {
		m, err := parse(word)
		if err != nil {
			return err
		}
		if !slices.Contains(j.modules, m) {
			j.modules = append(j.modules, m)
		}
	}
	if j.DB != "" && j.linked() == nil {
		return generate.OptionError("--db has no effect without sql")
	}
	return nil
}

func (j *job) run(ctx context.Context) error {
	j.modules = slices.DeleteFunc(j.modules, func(m module) bool { return j.app.Has(m.option()) })
	if len(j.modules) == 0 {
		fmt.Fprintf(j.out, "The app at %s has that already. Nothing was changed.\n", j.app.Place())
		advise(j.out, j.app.Hooks())
		return nil
	}
	for _, m := range j.modules {
		if err := m.clash(j.app); err != nil {
			return err
		}
	}
	if err := j.readRecord(); err != nil {
		return err
	}
	p, err := j.attempt(ctx, true)
	if err != nil && p != nil && p.sample && ctx.Err() == nil {
		fmt.Fprintf(j.log, "With the sample: %v.\n", err)
		if p, err = j.attempt(ctx, false); err == nil {
			p.notes = append(p.notes, "The sample was left out, because it does not build with your edits.")
		}
	}
	if err != nil {
		return err
	}
	p.set.Print(j.out)
	fmt.Fprintln(j.out)
	if j.DryRun {
		fmt.Fprintln(j.out, "This was a dry run. Nothing was changed.")
	} else {
		fmt.Fprintf(j.out, "Added %s to the app at %s.\n", strings.Trim(fmt.Sprint(j.modules), "[]"), j.app.Place())
		p.notes = append(p.notes, j.refreshPlan(ctx)...)
	}
	for _, note := range p.notes {
		fmt.Fprintln(j.out, note)
	}
	advise(j.out, j.app.Hooks())
	return nil
}
