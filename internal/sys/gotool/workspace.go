package gotool

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// Workspace returns the path of the go.work file that the tool works under, or "".
func (t Tool) Workspace(ctx context.Context) (string, error) {
	if t.Alone {
		return "", nil
	}
	out, err := t.Run(ctx, "env", "GOWORK")
	if file := strings.TrimSpace(string(out)); file != "off" {
		return file, err
	}
	return "", err
}

// Members returns the directories of the modules that a go.work file lists.
func Members(file string) (dirs []string, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	work, err := modfile.ParseWork(file, data, nil)
	if err != nil {
		return nil, err
	}
	for _, use := range work.Use {
		dir := filepath.Clean(use.Path)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(file), dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// ForeignWorkspace returns the go.work file that is in effect in the module at
// dir but does not list it, or "". Under such a file the go command refuses to
// build the module.
func ForeignWorkspace(ctx context.Context, dir string) (string, error) {
	file, err := Tool{Dir: dir}.Workspace(ctx)
	if file == "" {
		return "", err
	}
	members, err := Members(file)
	if err != nil || slices.ContainsFunc(members, func(member string) bool { return SameDir(member, dir) }) {
		return "", err
	}
	return file, nil
}

// SameDir reports whether two paths lead to one directory, through symbolic links or not.
func SameDir(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return a == b || err == nil && otherErr == nil && os.SameFile(first, second)
}
