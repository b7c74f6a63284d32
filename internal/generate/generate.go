package generate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"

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
	rt, err := findRuntime(o.Runtime, target.path())
	if err != nil {
		return Record{}, err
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
		return cmp.Or(rt.settle(dir), ctx.Err())
	})
}

// contents returns every file of the service, and notes in record where the
// library comes from.
func contents(record *Record, rt runtime) (library.Files, error) {
	files, err := rt.seed(record.Module)
	if err != nil {
		return nil, err
	}
	if rt.replace == ownCopy {
		lib, err := library.Copy(rt.source)
		if err != nil {
			return nil, err
		}
		for name, data := range lib {
			files[path.Join(library.Dir, name)] = data
		}
		if record.LibrarySum, err = lib.Sum(); err != nil {
			return nil, err
		}
	} else {
		record.Runtime = cmp.Or(rt.replace, rt.version)
	}
	rendered, err := Render(*record)
	maps.Copy(files, rendered)
	return files, err
}
