package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// A journal undoes what has been done.
type journal []func() error

func (j *journal) add(undo func() error) { *j = append(*j, undo) }

func (j journal) undo() (err error) {
	for _, undo := range slices.Backward(j) {
		err = errors.Join(err, undo())
	}
	return err
}

const undone = "\nEvery file is as it was"

// Apply makes the changes and calls verify, which may apply another set. If
// anything fails, every file is put back, except one that has been edited meanwhile.
func (s *Set) Apply(ctx context.Context, tool gotool.Tool, verify func() error) (err error) {
	var j journal
	defer func() {
		if err == nil {
			return
		}
		if failed := j.undo(); failed != nil {
			err = fmt.Errorf("%w\nNot every file could be put back: %w", err, failed)
		} else if !strings.HasSuffix(err.Error(), undone) {
			err = fmt.Errorf("%w"+undone, err)
		}
	}()
	work, err := tool.Workspace(ctx)
	if err != nil {
		return err
	}
	root, vendor := s.Dir, "mod"
	if work != "" {
		root, vendor = filepath.Dir(work), "work"
		sums, err := os.ReadFile(work + ".sum") // the go command adds to it by itself
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		j.add(func() error { return store(work+".sum", sums) })
	}
	vendored, err := checkVendor(ctx, tool, root, vendor)
	if err != nil {
		return err
	}
	for _, name := range s.Names() {
		if err := s.put(&j, name); err != nil {
			return err
		}
	}
	var old string
	if vendored {
		if old, err = revendor(ctx, &j, tool, root, vendor); err != nil {
			return err
		}
	}
	if err := verify(); err != nil {
		return err
	}
	j = nil
	for path, f := range s.files {
		if f.old != nil && f.now == nil {
			removeEmpty(filepath.Dir(path))
		}
	}
	return os.RemoveAll(old)
}

// removeEmpty removes dir and the directories above it, as long as they are empty.
func removeEmpty(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && os.Remove(dir) == nil {
		removeEmpty(filepath.Dir(dir))
	}
}

func (s *Set) put(j *journal, name string) error {
	path := s.Path(name)
	f := s.files[path]
	if now, _ := os.ReadFile(path); !slices.Equal(now, f.old) {
		return fmt.Errorf("%s has changed meanwhile; try again", path)
	}
	if err := makeDirs(j, filepath.Dir(path)); err != nil {
		return err
	}
	err := store(path, f.now)
	j.add(func() error {
		switch now, _ := os.ReadFile(path); {
		case f.old != nil && slices.Equal(now, f.old): // as when it is read-only
			return nil
		case err == nil && !slices.Equal(now, f.now):
			return fmt.Errorf("%s has changed meanwhile, and was left as it is now", path)
		}
		return store(path, f.old)
	})
	return err
}

// store writes in place, so a file keeps its mode and a link its target. nil removes the file.
func store(path string, data []byte) error {
	if data == nil {
		return os.RemoveAll(path)
	}
	return os.WriteFile(path, data, 0o666)
}

func makeDirs(j *journal, dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := cmp.Or(makeDirs(j, filepath.Dir(dir)), os.Mkdir(dir, 0o777)); err != nil {
		return err
	}
	j.add(func() error { return os.Remove(dir) })
	return nil
}
