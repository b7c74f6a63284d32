// Package upgrade carries out scaffold upgrade.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/gotool"
	"github.com/lastcall/lastcall/internal/sys/progress"
)

// Options are what the user asked for.
type Options struct {
	Dir              string
	DryRun, KeepMine bool
}

// A job is one run of the command.
type job struct {
	Options
	log     io.Writer
	tool    gotool.Tool
	set     *change.Set
	imports []string
	runtime library.Runtime
	record  generate.Record // the zero value unless the service was generated

	sharing   []string // the directories of the modules whose library is upgraded
	conflicts []string
	notes     []string
}

// Run upgrades the module at o.Dir, or leaves every file as it was. What changes goes
// to out, and progress to log. A conflict is an error, but the library is still upgraded.
func Run(ctx context.Context, o Options, out, log io.Writer) error {
	j := &job{Options: o, log: log}
	if err := j.open(ctx); err != nil {
		return err
	}
	advice, err := j.settingsAdvice()
	if err != nil {
		return err
	}
	if err := j.upgradeLibrary(ctx); err != nil {
		return err
	}
	if err := j.upgradeFiles(); err != nil {
		return err
	}
	verdict := "Upgraded. Run the service's tests."
	switch {
	case len(j.set.Names()) == 0 && len(j.conflicts) == 0:
		verdict = "The service is up to date."
	case len(j.set.Names()) == 0:
		verdict = "Nothing was changed."
	case j.DryRun:
		verdict = "This was a dry run. Nothing was changed."
	default:
		if err := j.set.Apply(ctx, j.tool, func() error { return j.build(ctx) }); err != nil {
			return err
		}
		if j.generated() { // another app's constructors may reach for servers
			verdict = strings.TrimSpace(verdict + "\n" + app.TryRefresh(ctx, j.set.Dir, log))
		}
	}
	j.set.Print(out)
	fmt.Fprint(out, strings.Join(slices.Insert(j.notes, 0, verdict), "\n\n"), "\n", advice)
	if len(j.conflicts) > 0 {
		return fmt.Errorf("your edits to %s are in the way, so no generated file was changed. Make the change that is shown above, "+
			`and upgrade again; if you want another, or none, add --keep-mine`, strings.Join(j.conflicts, ", "))
	}
	return nil
}

func (j *job) generated() bool { return j.record.Name != "" }

// open also accepts a module that imports the library and does not have it yet.
func (j *job) open(ctx context.Context) error {
	tool, root, err := gotool.In(ctx, j.Dir)
	if err != nil {
		return err
	}
	tool.Dir = root
	j.tool, j.set = tool, change.New(root)
	if j.imports, err = library.Imports(ctx, j.set, tool); err != nil {
		return err
	}
	if !slices.ContainsFunc(j.imports, func(pkg string) bool { return strings.HasPrefix(pkg, library.Path("")) }) {
		return errors.New(`the module does not use Lastcall; "scaffold add lifecycle" adds it`)
	}
	if j.record, err = generate.ReadRecord(root); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.runtime, err = library.Find(ctx, j.set, tool, "")
	return err
}

func (j *job) upgradeLibrary(ctx context.Context) error {
	switch rt := j.runtime; {
	case rt.Replace == "":
		j.notes = append(j.notes, fmt.Sprintf(`The service has no copy of the library. It requires %s; raise that with "go get %s@VERSION".`, rt.Version, library.Module))
		return nil
	case !rt.Copy:
		j.notes = append(j.notes, fmt.Sprintf("The service has no copy of the library. It takes it from %s, so update that.", rt.Replace))
		return nil
	}
	return progress.Step(j.log, "Resolving dependencies", func(note func(string)) error {
		j.tool.Note = note
		was, err := library.ReadVersions(ctx, j.set, j.tool)
		if err != nil {
			return err
		}
		kept := was
		if j.generated() {
			kept = nil
		}
		if j.sharing, err = library.Upgrade(ctx, j.set, j.tool, j.runtime, kept); err != nil {
			return err
		}
		now, err := library.ReadVersions(ctx, j.set, j.tool)
		if moved := was.Moved(now); moved != "" {
			j.notes = append(j.notes, moved)
		}
		if len(j.sharing) > 1 {
			j.notes = append(j.notes, fmt.Sprintf("These share the copy in %s. Upgrade each, for its generated files:\n  %s", j.runtime.Dir, strings.Join(j.sharing[1:], "\n  ")))
		}
		return err
	})
}

func (j *job) build(ctx context.Context) error {
	return progress.Step(j.log, "Building", func(note func(string)) error {
		for _, dir := range j.sharing {
			tool, _, err := gotool.In(ctx, dir)
			if err != nil {
				return err
			}
			tool.Note = note
			if _, err := tool.Run(ctx, "build", "-v", "-buildvcs=false", "-o", os.DevNull, "./..."); err != nil {
				return fmt.Errorf("%s would not build: %w", dir, err)
			}
		}
		return nil
	})
}
