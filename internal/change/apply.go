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

	"github.com/lastcall/lastcall/internal/gotool"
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

// Apply makes the changes and calls verify. If anything fails, or ctx ends,
// every file is put back.
func (s *Set) Apply(ctx context.Context, tool gotool.Tool, verify func() error) (err error) {
	var j journal
	defer func() {
		if err == nil {
			return
		}
		if failed := j.undo(); failed != nil {
			err = fmt.Errorf("%w\nNot every file could be put back: %w", err, failed)
		} else {
			err = fmt.Errorf("%w\nEvery file is as it was", err)
		}
	}()
	for _, name := range s.Names() {
		if err := s.put(&j, name); err != nil {
			return err
		}
	}
	work, err := workspace(ctx, tool)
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
	old, err := revendor(&j, root, func() error {
		_, err := tool.Run(ctx, vendor, "vendor")
		return err
	})
	if err != nil {
		return err
	}
	if err := cmp.Or(verify(), ctx.Err()); err != nil {
		return err
	}
	j = nil
	return os.RemoveAll(old)
}

func (s *Set) put(j *journal, name string) error {
	f, path := s.files[name], s.path(name)
	if now, _ := os.ReadFile(path); !slices.Equal(now, f.old) {
		return fmt.Errorf("%s has changed meanwhile; try again", path)
	}
	if err := makeDirs(j, filepath.Dir(path)); err != nil {
		return err
	}
	j.add(func() error {
		if now, _ := os.ReadFile(path); f.old != nil && slices.Equal(now, f.old) { // as when it is read-only
			return nil
		}
		return store(path, f.old)
	})
	return store(path, f.now)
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

// revendor has fill make root's vendor directory anew, if there is one, and
// returns where the old one is kept.
func revendor(j *journal, root string, fill func() error) (kept string, err error) {
	vendor := filepath.Join(root, "vendor")
	if _, err := os.Stat(filepath.Join(vendor, "modules.txt")); err != nil {
		return "", nil
	}
	kept = filepath.Join(root, ".scaffold-vendor")
	if err := os.Rename(vendor, kept); err != nil {
		return "", err
	}
	j.add(func() error { return cmp.Or(os.RemoveAll(vendor), os.Rename(kept, vendor)) })
	return kept, fill()
}
