package add

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// propose puts into the set all that changes apart from the library.
func (j *job) propose(ctx context.Context) error {
	was, err := generate.ReadRecord(j.set.Dir)
	if j.app.Dir() != j.set.Dir || errors.Is(err, fs.ErrNotExist) {
		j.makeUpRecord()
		err = j.refuseLacking()
	} else if err == nil {
		j.generated, err = true, j.regenerate(was)
	}
	if err != nil {
		return err
	}
	text, _, err := j.set.Read(j.beside(settings.File))
	if err != nil {
		return err
	}
	var options []edit.Option
	for _, m := range j.modules {
		if err := cmp.Or(j.refuseClash(m), j.addSection(m)); err != nil {
			return err
		}
		options = append(options, m.Option())
	}
	if j.adopts() {
		if err := j.adopt(ctx, settings.Line(text, "shutdown") == 0); err != nil {
			return err
		}
	}
	if j.gainsRegistry() {
		if err := j.waitForCallers(); err != nil {
			return err
		}
	}
	own, err := j.addOwnCode()
	if err != nil {
		return err
	}
	for _, option := range own {
		j.packages = append(j.packages, option.Package)
	}
	return j.app.Insert(j.set, append(options, own...), j.drivers(), j.hooks)
}

// refuseLacking refuses a module that the app could not be built with. Its owner chooses the database, and not this command.
func (j *job) refuseLacking() error {
	for _, m := range j.modules {
		for _, need := range m.Needs {
			if need.Required && !j.record.Has(need.Module) {
				return fmt.Errorf("%s, and the app has none; add both, as in \"scaffold add %s %s\"", need.Why, need.Module, m.Name)
			}
		}
	}
	return nil
}

// refuseClash refuses a module that would provide a type a second time.
func (j *job) refuseClash(m catalog.Instance) error {
	if m.As != "" || m.Provides == "" {
		return nil
	}
	place := j.app.Provides(m.Provides)
	switch {
	case place == "":
		return nil
	case m.Named != "":
		return fmt.Errorf("the app already provides %s, at %s; add a second one with a name, as in \"scaffold add %s:NAME\"", m.Provides, place, m.Name)
	}
	return fmt.Errorf("the app already provides %s, at %s; remove that, or keep your own server: "+
		"\"scaffold add lifecycle\" says how to give it a stage", m.Provides, place)
}

func (j *job) addSection(m catalog.Instance) error {
	r := j.record
	r.DB = j.db()
	return j.edit(j.beside(settings.File), func(text string) (string, error) { return generate.AddSection(text, r, m) })
}

func (j *job) edit(file string, change func(text string) (string, error)) error {
	text, _, err := j.set.Read(file)
	if err != nil {
		return err
	}
	if text, err = change(text); err != nil {
		return fmt.Errorf("cannot add to %s: %w", file, err)
	}
	return j.set.Write(file, text)
}

// beside returns a file beside the settings that are nearest to the app, or else beside go.mod.
func (j *job) beside(name string) string {
	rel, _ := filepath.Rel(j.set.Dir, j.app.Dir()) // the app is in that module
	for dir := filepath.ToSlash(rel); dir != "."; dir = path.Dir(dir) {
		if _, err := os.Stat(j.set.Path(path.Join(dir, settings.File))); err == nil {
			return path.Join(dir, name)
		}
	}
	return name
}

// addOwnCode writes the piece or, in a service that still has its examples, those of the new modules.
func (j *job) addOwnCode() (options []edit.Option, err error) {
	if j.piece != nil && j.piece.Home != "" {
		if dir := j.app.PackageThatCalls(library.Path(j.piece.Package) + "." + j.piece.Example); dir != "" {
			return nil, j.addMigration(dir)
		}
	}
	if j.piece != nil {
		if j.piece.Name == "jobs" && !j.record.HasStore() {
			j.notes = append(j.notes, `The app has no store for its replicas to agree through, so each of them runs the job. For one run in all, run "scaffold add sql" or "scaffold add redis", and delete every_replica.`)
		}
		option, err := j.addPiece(j.piece, j.name)
		return []edit.Option{option}, err
	}
	for _, m := range j.modules {
		if j.record.Sample != generate.Examples || m != m.Plain() || m.Example == "" {
			continue
		}
		option, err := j.addPiece(m.Module, generate.ExampleName)
		if errors.Is(err, fs.ErrExist) {
			j.notes = append(j.notes, fmt.Sprintf("The example for %s was left out: %v.", m, err))
			continue
		}
		if err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	return options, nil
}

// addPiece changes nothing if one of the piece's files exists.
func (j *job) addPiece(m *catalog.Module, name string) (edit.Option, error) {
	r := j.record
	r.Module = j.app.Module() // it may have been renamed since it was generated
	a, err := generate.Piece(r, m, name)
	if err != nil {
		return a.Option, err
	}
	if _, err := os.Stat(j.set.Path(generate.PieceDir(name))); err == nil {
		delete(a.Files, path.Join(generate.PieceDir(name), "doc.go")) // the package is there, and its owner's to describe
	}
	for _, file := range slices.Sorted(maps.Keys(a.Files)) {
		if _, err := os.Lstat(j.set.Path(file)); err == nil {
			return a.Option, fmt.Errorf("%s: %w", file, fs.ErrExist)
		}
		if strings.HasSuffix(file, ".pb.go") {
			j.set.Fold(file)
		}
	}
	if a.Settings != "" {
		err = j.edit(j.beside(settings.File), func(text string) (string, error) { return settings.Graft(text, a.Settings) })
	}
	if a.Drill != "" { // the service runs without these lines
		if err := j.edit(j.beside(generate.DrillFile), func(text string) (string, error) { return generate.AddToDrill(text, j.record, a) }); err != nil {
			j.notes = append(j.notes, fmt.Sprintf("For the drill, add these lines yourself (%v):\n\n%s", err, a.Drill))
		}
	}
	return a.Option, cmp.Or(err, j.set.WriteAll(a.Files))
}
