// Package add carries out scaffold add.
package add

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/progress"
	"github.com/lastcall/lastcall/internal/usage"
)

// Options are what the user asked for.
type Options struct {
	Words       []string // modules, or a kind of piece and its name
	Dir, At     string
	DB, Runtime string
	DryRun      bool
}

// A job is one run of the command.
type job struct {
	Options
	out, log io.Writer
	modules  []catalog.Instance // to add
	piece    *catalog.Module    // the module whose piece is to be written, if any,
	name     string             // and the piece's name

	app       *edit.App
	hooks     []edit.Hook
	set       *change.Set
	generated bool
	// record describes the app as it will be. For one that was not generated, it is made up and not stored.
	record   generate.Record
	packages []string // that get a piece or an example
	notes    []string
	// deployment is read only when the app is adopted.
	deployment deploy.Deployment
}

// Run adds the modules or the piece to the app, or leaves every file as it was. The
// diff and the advice go to out, and progress to log.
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
	if errors.Is(err, edit.ErrNoApp) && j.piece == nil {
		return fmt.Errorf("%w\n%s", err, toPaste(j.modules, j.drivers()))
	}
	return err
}

func (j *job) parse() error {
	words := strings.Split(strings.Join(j.Words, ","), ",")
	j.piece = catalog.Pieces()[strings.ToLower(j.Words[0])]
	if j.piece != nil {
		if len(j.Words) != 2 {
			return usage.Errorf(`add %s takes one name, as in "scaffold add %[1]s refunds"`, j.Words[0])
		}
		j.name, words = j.Words[1], []string{j.piece.Name}
		if err := generate.CheckPieceName(j.name); err != nil {
			return err
		}
	}
	for _, word := range slices.Insert(words, 0, "lifecycle") {
		m, err := catalog.Parse(word)
		if err != nil {
			return err
		}
		if !slices.Contains(j.modules, m) {
			j.modules = append(j.modules, m)
		}
	}
	switch {
	case j.DB == "":
		return nil
	case j.drivers() == nil:
		return usage.Error("--db has no effect without sql")
	}
	return usage.OneOf("--db", j.DB, catalog.Databases)
}

func (j *job) db() string { return cmp.Or(j.DB, j.record.DB, catalog.Databases[0]) }

// drivers lists the packages to import for the database's sake.
func (j *job) drivers() (paths []string) {
	for _, m := range j.modules {
		if m.Drivers != nil {
			paths = append(paths, library.Path(m.Driver(j.db())))
		}
	}
	return slices.Compact(paths)
}

func (j *job) has(m catalog.Instance) bool { return j.app.Has(m.Option()) }

func (j *job) run(ctx context.Context) error {
	j.modules = slices.DeleteFunc(j.modules, j.has)
	j.hooks = j.app.Hooks()
	idle, err := j.checkEffect()
	if err != nil {
		return err
	}
	if len(j.modules) == 0 && j.piece == nil && !slices.ContainsFunc(j.hooks, edit.Hook.Settled) {
		fmt.Fprintf(j.out, "The app at %s has that already. Nothing was changed.\n%s", j.app.Place(), idle)
		j.advise()
		return nil
	}
	j.set = change.New(j.app.Tool.Dir)
	if err := j.propose(ctx); err != nil {
		return err
	}
	if err := j.step("Resolving dependencies", func() error { return j.extendLibrary(ctx) }); err != nil {
		return err
	}
	verdict := "This was a dry run. Nothing was changed."
	if !j.DryRun {
		if err := j.set.Apply(ctx, j.app.Tool, func() error { return j.verify(ctx) }); err != nil {
			return err
		}
		verdict = fmt.Sprintf("Added %s to the app at %s.", j.added(), j.app.Place())
		if idle != "" {
			verdict = fmt.Sprintf("The app at %s now has %s, to no effect yet.", j.app.Place(), j.added())
		}
		if j.generated && j.piece == nil { // another app's constructors may reach for servers
			j.notes = append(j.notes, app.TryRefresh(ctx, j.app.Dir(), j.log))
		}
	}
	j.set.Print(j.out)
	fmt.Fprintf(j.out, "\n%s\n%s", verdict, idle)
	for _, note := range slices.DeleteFunc(j.notes, func(note string) bool { return note == "" }) {
		fmt.Fprintln(j.out, note)
	}
	if j.piece == nil {
		j.advise()
	}
	return nil
}

func (j *job) added() string {
	var words []string
	for _, m := range j.modules {
		words = append(words, m.String())
	}
	if j.piece != nil {
		words = append(words, j.piece.Piece+" "+j.name)
	}
	return cmp.Or(strings.Join(words, ", "), "stages")
}

func (j *job) step(title string, do func() error) error {
	return progress.Step(j.log, title, func(note func(string)) error {
		j.app.Tool.Note = note
		return do()
	})
}

func (j *job) extendLibrary(ctx context.Context) error {
	rt, err := library.Find(ctx, j.set, j.app.Tool, j.Runtime)
	if err != nil {
		return err
	}
	was, err := library.ReadVersions(ctx, j.set, j.app.Tool)
	if err != nil {
		return err
	}
	if err := library.Extend(ctx, j.set, j.app.Tool, rt, was); err != nil {
		return err
	}
	now, err := library.ReadVersions(ctx, j.set, j.app.Tool)
	if j.notes = append(j.notes, was.Moved(now)); err != nil || !j.adopts() {
		return err
	}
	return j.mendImages(rt, now["go"])
}

// verify builds the app. A generated one must also have a plan with its new
// piece, whose route or name another part may have taken.
func (j *job) verify(ctx context.Context) error {
	err := j.step("Building", func() error {
		_, err := j.app.Tool.Run(ctx, append([]string{"build", "-v", "-buildvcs=false", "-o", os.DevNull}, j.app.Sound()...)...)
		if err == nil && len(j.packages) > 0 { // this compiles their tests
			_, err = j.app.Tool.Run(ctx, append([]string{"list", "-v", "-buildvcs=false", "-export", "-test"}, j.packages...)...)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the app would not build: %w", err)
	}
	if j.generated && j.piece != nil {
		note, err := app.Refresh(ctx, j.app.Dir(), j.log)
		j.notes = append(j.notes, note)
		return err
	}
	return nil
}
