package newcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/source/library"
)

// findTarget returns the directory that a service is to appear in, without symbolic links,
// and the nearest one to it that exists. It refuses one that holds anything but .git.
func findTarget(dir string) (target, nearest string, err error) {
	nearest = filepath.Clean(dir)
	if !filepath.IsAbs(dir) {
		cwd, err := library.PhysicalWorkingDir()
		if err != nil {
			return "", "", err
		}
		nearest = filepath.Join(cwd, dir)
	}
	missing := "."
	for {
		_, err := os.Lstat(nearest)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || nearest == filepath.Dir(nearest) {
			return "", "", fmt.Errorf("cannot create %s: %w", dir, err)
		}
		nearest, missing = filepath.Dir(nearest), filepath.Join(filepath.Base(nearest), missing)
	}
	if nearest, err = filepath.EvalSymlinks(nearest); err != nil {
		return "", "", fmt.Errorf("cannot create %s: %w", dir, err)
	}
	if missing == "." {
		entries, err := os.ReadDir(nearest)
		if err != nil {
			return "", "", fmt.Errorf("%s exists and cannot be used as a directory: %w", dir, err)
		}
		for _, entry := range entries {
			if entry.Name() != ".git" {
				return "", "", fmt.Errorf("%s is not empty (it holds %s); choose a new or empty directory", dir, entry.Name())
			}
		}
	}
	return filepath.Join(nearest, missing), nearest, nil
}
