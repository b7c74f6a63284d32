package generate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/library"
)

// A target is the directory that a service is to appear in, whole or not at all.
type target struct {
	// base is the directory itself if it exists, and else its nearest ancestor
	// that does, without symbolic links. The service is built there, so that it
	// is on the right file system and needs no other permission.
	base string
	// missing is the path from base to the directory: "." if that exists.
	missing string
}

// findTarget refuses anything but an empty or missing directory.
func findTarget(dir string) (target, error) {
	base, err := filepath.Abs(dir)
	if err != nil {
		return target{}, err
	}
	if !filepath.IsAbs(dir) {
		cwd, err := library.PhysicalWorkingDir()
		if err != nil {
			return target{}, err
		}
		base = filepath.Join(cwd, dir)
	}
	missing := "."
	for {
		_, err := os.Lstat(base)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || base == filepath.Dir(base) {
			return target{}, fmt.Errorf("cannot create %s: %w", dir, err)
		}
		base, missing = filepath.Dir(base), filepath.Join(filepath.Base(base), missing)
	}
	if base, err = filepath.EvalSymlinks(base); err != nil {
		return target{}, fmt.Errorf("cannot create %s: %w", dir, err)
	}
	if missing == "." {
		entries, err := os.ReadDir(base)
		if err != nil {
			return target{}, fmt.Errorf("%s exists and cannot be used as a directory: %w", dir, err)
		}
		if len(entries) > 0 {
			return target{}, fmt.Errorf("%s is not empty (it holds %s); choose a new or empty directory", dir, entries[0].Name())
		}
	}
	return target{base, missing}, nil
}

func (t target) path() string { return filepath.Join(t.base, t.missing) }

// create has fill write the service in a hidden directory, and moves it into
// place if that succeeds. Otherwise nothing is left.
func (t target) create(fill func(dir string) error) error {
	stage, err := os.MkdirTemp(t.base, ".scaffold-")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", t.base, errors.Unwrap(err))
	}
	defer os.RemoveAll(stage)
	dir := filepath.Join(stage, t.missing)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return err
	}

	// A new directory is one entry. An existing one is filled and not replaced,
	// because a shell may be standing in it.
	entries, err := os.ReadDir(stage)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		if err := move(stage, t.base, entry.Name()); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, move(t.base, stage, moved.Name()))
			}
			return err
		}
	}
	return nil
}

func move(from, to, name string) error {
	dest := filepath.Join(to, name)
	if _, err := os.Lstat(dest); err == nil {
		return fmt.Errorf("%s appeared while the service was being written", dest)
	}
	return os.Rename(filepath.Join(from, name), dest)
}
