package add

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	gomodule "golang.org/x/mod/module"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/change"
	"github.com/lastcall/lastcall/internal/edit"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/inspect"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/progress"
	"github.com/lastcall/lastcall/internal/settings"
	"github.com/lastcall/lastcall/internal/stopplan"
)

// A job is one run of the command.
type job struct {
	Options
	out, log io.Writer
	modules  []module
	app      *edit.App
	record   *generate.Record // nil unless the app was generated
}

// A proposal is one way to add the modules.
type proposal struct {
	set    *change.Set
	sample bool // it changes the sample's code
	notes  []string
}

func (j *job) readRecord() error {
	if j.app.Dir() != j.app.Tool.Dir {
		return nil
	}
	record, err := generate.ReadRecord(j.app.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	j.record, j.DB = &record, cmp.Or(j.DB, record.DB)
	return err
}

func (j *job) db() string { return cmp.Or(j.DB, generate.Databases[0]) }

// linked lists the packages to import for their drivers.
func (j *job) linked() []string {
	if slices.ContainsFunc(j.modules, func(m module) bool { return m.name == "sql" }) {
		return []string{"modules/sqldb/" + j.db()}
	}
	return nil
}

// attempt returns its proposal even if that failed to apply.
func (j *job) attempt(ctx context.Context, withSample bool) (*proposal, error) {
	p := &proposal{set: change.New(j.app.Tool.Dir)}
	rest, err := j.addSample(p, withSample)
	if err == nil && len(rest) > 0 {
		err = j.addByHand(p, rest)
	}
	if err == nil && j.gainsRegistry() {
		err = j.waitForCallers(p)
	}
	if err != nil {
		return nil, err
	}
	tool := j.app.Tool
	err = progress.Step(j.log, "Resolving dependencies", func(note func(string)) error {
		tool.Note = note
		rt, fresh, err := j.runtime(p.set)
		if err != nil {
			return err
		}
		return p.set.Require(ctx, tool, rt, fresh)
	})
	if err != nil || j.DryRun {
		return p, err
	}
	return p, p.set.Apply(ctx, tool, func() error {
		return progress.Step(j.log, "Building", func(note func(string)) error {
			tool.Note = note
			build := append([]string{"build", "-v", "-buildvcs=false", "-o", os.DevNull}, j.app.Sound()...)
			if p.sample { // its tests change too
				build = []string{"list", "-v", "-buildvcs=false", "-export", "-test", "./..."}
			}
			if _, err := tool.Run(ctx, build...); err != nil {
				return fmt.Errorf("the app would not build: %w", err)
			}
			return nil
		})
	})
}

// runtime gives the module a copy of the library, unless it has the library or --runtime says otherwise.
func (j *job) runtime(set *change.Set) (rt library.Runtime, fresh library.Files, err error) {
	rt, required, err := set.Runtime()
	switch {
	case err != nil:
		return rt, nil, err
	case required && rt.Source == nil:
		rt.Source = lastcall.Source()
		return rt, nil, nil
	case required:
		for _, m := range j.modules {
			if _, err := fs.Stat(rt.Source, m.pkg); err != nil {
				return rt, nil, fmt.Errorf("the library in %s has no %s; run \"scaffold upgrade\" first", rt.Replace, m.pkg)
			}
			if _, err := fs.Stat(rt.Source, path.Join(m.pkg, m.since)); err != nil {
				return rt, nil, fmt.Errorf("the library in %s is too old for %s; run \"scaffold upgrade\" first", rt.Replace, m.name)
			}
		}
		return rt, nil, nil
	}
	if rt, err = library.FindRuntime(j.Runtime, set.Dir); err != nil {
		return rt, nil, generate.OptionError(err.Error())
	}
	if rt.Replace != library.OwnCopy {
		return rt, nil, nil
	}
	if _, err := os.Stat(filepath.Join(set.Dir, library.Dir)); err == nil {
		return rt, nil, fmt.Errorf("%s is there, but go.mod does not use it; run \"scaffold upgrade\", or move it away", library.Dir)
	}
	if fresh, err = library.Copy(rt.Source); err == nil {
		err = set.CopyLibrary(fresh)
	}
	return rt, fresh, err
}

// addSample merges what scaffold new would have written, and returns the
// modules that this has not put into the app.
func (j *job) addSample(p *proposal, withCode bool) (rest []module, err error) {
	if j.record == nil {
		return j.modules, nil
	}
	was, with := *j.record, slices.Clone(j.record.With)
	for _, m := range j.modules {
		if m.hasSample() && !was.Has(m.name) {
			with = append(with, m.name)
		} else {
			rest = append(rest, m)
		}
	}
	if len(rest) == len(j.modules) {
		return rest, nil
	}
	options := generate.Options{Dir: p.set.Dir, Module: was.Module, With: with, Callers: was.Callers}
	if j.gainsRegistry() {
		options.Callers = callerkind.Auto.Name
	}
	if slices.Contains(with, "sql") {
		options.DB = cmp.Or(was.DB, j.DB)
	}
	now, notes, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	now.Name, now.Runtime = was.Name, was.Runtime
	m, err := newMerge(p.set, was, now)
	if err != nil {
		return nil, err
	}
	if len(m.conflicts) > 0 {
		p.notes = append(p.notes, "Left alone, because of your edits: "+strings.Join(m.conflicts, ", ")+".")
	}
	if slices.ContainsFunc(m.conflicts, isCode) {
		withCode, p.notes = false, append(p.notes, "So the sample was left out.")
	}
	if p.sample = withCode; !withCode {
		return j.modules, m.write(p.set, isDeployment)
	}
	p.notes = append(p.notes, notes...)
	return rest, cmp.Or(m.write(p.set, func(string) bool { return true }), p.set.Write(generate.RecordFile, string(now.JSON())))
}

// addByHand adds the modules' lines and settings, as a person would.
func (j *job) addByHand(p *proposal, modules []module) error {
	var options []edit.Option
	var linked []string
	for _, m := range modules {
		if options = append(options, m.option()); m.name == "sql" {
			linked = j.linked()
		}
	}
	if err := j.app.Insert(p.set, options, linked); err != nil {
		return err
	}
	mod, err := p.set.GoMod()
	if err != nil {
		return err
	}
	unversioned, _, _ := gomodule.SplitPathVersion(mod.Module.Mod.Path)
	file := j.settingsFile()
	text, exists, err := p.set.Read(file)
	if err != nil {
		return err
	}
	if !exists {
		text = settingsHead
	}
	for _, m := range modules {
		body, err := m.settings(path.Base(unversioned), j.db())
		if err != nil {
			return err
		}
		if text, err = settings.AddSection(text, m.key(), body); err != nil {
			return fmt.Errorf("cannot add %s to %s: %w", strings.Join(m.key(), "."), file, err)
		}
	}
	return p.set.Write(file, text)
}

// settingsFile is the one nearest to the app, or else a new one beside go.mod.
func (j *job) settingsFile() string {
	rel, _ := filepath.Rel(j.app.Tool.Dir, j.app.Dir()) // the app is in that module
	for dir := filepath.ToSlash(rel); dir != "."; dir = path.Dir(dir) {
		if _, err := os.Stat(filepath.Join(j.app.Tool.Dir, dir, settings.File)); err == nil {
			return path.Join(dir, settings.File)
		}
	}
	return settings.File
}

// refreshPlan runs only a generated service: another app's constructors may reach for servers.
func (j *job) refreshPlan(ctx context.Context) (notes []string) {
	if j.record == nil {
		return nil
	}
	changed, err := inspect.Refresh(ctx, j.app.Dir(), inspect.Options{Log: j.log})
	if err != nil {
		return []string{fmt.Sprintf("%s is stale, and \"scaffold graph --update\" refreshes it once this is mended: %v", stopplan.File, err)}
	}
	if len(changed) > 0 {
		notes = append(notes, "Refreshed the plan in "+strings.Join(changed, " and ")+".")
	}
	return notes
}
