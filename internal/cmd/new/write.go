package newcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/gotool"
	"github.com/lastcall/lastcall/internal/sys/progress"
)

// write writes a service, reporting its progress to log. If it fails or ctx ends,
// the file system is as it was.
func write(ctx context.Context, o generate.Options, runtime string, log io.Writer) (generate.Record, error) {
	record, notes, err := o.Resolve()
	if err != nil {
		return record, err
	}
	dir, nearest, err := findTarget(o.Dir)
	if err != nil {
		return record, err
	}
	workspace, err := gotool.Tool{Dir: nearest}.Workspace(ctx)
	if err != nil {
		return record, err
	}
	home := dir
	if workspace != "" { // a workspace can have only one copy, which its next service will need too
		home = filepath.Dir(workspace)
	}
	rt, err := library.Choose(runtime, dir, workspace, home)
	if err != nil {
		return record, err
	}
	record.Runtime = rt.Flag()
	if runtime == "" && !rt.IsOwnCopy() {
		notes = append(notes, fmt.Sprintf("The service shares the workspace's library, in %s.", rt.Dir))
	}
	set, err := render(dir, record)
	if err != nil {
		return record, err
	}
	for _, note := range notes {
		fmt.Fprintln(log, note)
	}
	// The go command needs the service on the disk, so the library is a second set inside the first.
	tool := gotool.Tool{Dir: dir, Alone: true}
	return record, set.Apply(ctx, tool, func() error {
		set := change.New(dir)
		err := progress.Step(log, "Resolving dependencies", func(note func(string)) error {
			tool.Note = note
			return library.Extend(ctx, set, tool, rt, nil)
		})
		if err != nil {
			return err
		}
		return set.Apply(ctx, tool, func() error {
			_, err := app.Refresh(ctx, dir, log)
			return err
		})
	})
}

// render returns the service's own files, with a go.mod that requires nothing, and an empty plan.
func render(dir string, record generate.Record) (*change.Set, error) {
	files, err := generate.Render(record)
	if err != nil {
		return nil, err
	}
	set := change.New(dir)
	return set, cmp.Or(set.WriteAll(files), generate.WriteBase(set, files), set.WriteAll(change.Files{
		generate.RecordFile: record.JSON(), plan.File: "", "go.mod": "module " + modfile.AutoQuote(record.Module) + "\n",
	}))
}
