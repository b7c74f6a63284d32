package generate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/lastcall/lastcall/internal/gotool"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/progress"
)

// New writes a service, reporting its progress to log. If it fails or ctx ends,
// the file system is as it was.
func New(ctx context.Context, o Options, log io.Writer) (Record, error) {
	record, notes, err := o.Resolve()
	if err != nil {
		return Record{}, err
	}
	target, err := findTarget(o.Dir)
	if err != nil {
		return Record{}, err
	}
	rt, err := library.FindRuntime(o.Runtime, target.path())
	if err != nil {
		return Record{}, OptionError(err.Error())
	}
	files, err := contents(&record, rt)
	if err != nil {
		return Record{}, err
	}
	for _, note := range notes {
		fmt.Fprintln(log, note)
	}

	return record, target.create(func(dir string) error {
		if err := files.Write(dir); err != nil {
			return err
		}
		err := progress.Step(log, "Resolving dependencies", func(note func(string)) error {
			_, err := gotool.Tool{Dir: dir, Alone: true, Note: note}.Run(ctx, "mod", "tidy")
			return err
		})
		if err != nil {
			return err
		}
		mod, err := rt.Settle(filepath.Join(dir, "go.mod"))
		if err != nil {
			return err
		}
		return cmp.Or(library.Files{"go.mod": mod}.Write(dir), ctx.Err())
	})
}

// contents returns every file of the service, and notes in record where the
// library comes from.
func contents(record *Record, rt library.Runtime) (library.Files, error) {
	files, err := seed(record.Module, rt)
	if err != nil {
		return nil, err
	}
	if rt.Replace == library.OwnCopy {
		lib, err := library.Copy(rt.Source)
		if err != nil {
			return nil, err
		}
		for name, data := range lib {
			files[path.Join(library.Dir, name)] = data
		}
	} else {
		record.Runtime = cmp.Or(rt.Replace, rt.Version)
	}
	rendered, err := Render(*record)
	maps.Copy(files, rendered)
	return files, err
}

// seed returns the go.mod and go.sum to tidy.
func seed(modulePath string, rt library.Runtime) (library.Files, error) {
	mod := new(modfile.File)
	if err := cmp.Or(mod.AddModuleStmt(modulePath), rt.Require(mod)); err != nil {
		return nil, err
	}
	mod.SetRequireSeparateIndirect(mod.Require)
	sum, err := fs.ReadFile(rt.Source, "go.sum")
	return library.Files{"go.mod": modfile.Format(mod.Syntax), "go.sum": sum}, err
}
