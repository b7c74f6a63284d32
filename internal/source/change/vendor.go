package change

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// checkVendor reports whether root has a vendor directory. It refuses one that holds what
// "go mod vendor" would not write again, such as a patch. command is "mod" or "work".
func checkVendor(ctx context.Context, tool gotool.Tool, root, command string) (vendored bool, err error) {
	vendor := filepath.Join(root, "vendor")
	if _, err := os.Stat(filepath.Join(vendor, "modules.txt")); err != nil {
		return false, nil
	}
	scratch, err := os.MkdirTemp("", "scaffold-vendor-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)
	if _, err := tool.Run(ctx, command, "vendor", "-e", "-o", scratch); err != nil {
		return false, err
	}
	return true, fs.WalkDir(os.DirFS(vendor), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == "modules.txt" {
			return err
		}
		ours, err := os.ReadFile(filepath.Join(vendor, name))
		if theirs, missing := os.ReadFile(filepath.Join(scratch, name)); err == nil && (missing != nil || Plain(ours) != Plain(theirs)) {
			return fmt.Errorf(`%s is not as "go %s vendor" writes it, and would be lost; keep it elsewhere if it is yours, run that command, and try again`,
				filepath.Join(vendor, name), command)
		}
		return err
	})
}

// revendor makes root's vendor directory anew, and returns where the old one is kept.
func revendor(ctx context.Context, j *journal, tool gotool.Tool, root, command string) (kept string, err error) {
	vendor, kept := filepath.Join(root, "vendor"), filepath.Join(root, ".scaffold-vendor")
	if err := os.Rename(vendor, kept); err != nil {
		return "", err
	}
	j.add(func() error { return cmp.Or(os.RemoveAll(vendor), os.Rename(kept, vendor)) })
	_, err = tool.Run(ctx, command, "vendor")
	return kept, err
}
