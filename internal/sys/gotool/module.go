package gotool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoModule is the error for a directory outside any Go module.
var ErrNoModule = errors.New(`not in a Go module; give a service's directory, or write one with "scaffold new DIR"`)

// In returns a Tool for dir, and the directory of the module that dir is in.
// The tool ignores a workspace that does not list that module.
func In(ctx context.Context, dir string) (tool Tool, root string, err error) {
	if tool.Dir, err = filepath.Abs(dir); err != nil {
		return tool, "", err
	}
	if info, err := os.Stat(tool.Dir); err != nil || !info.IsDir() {
		return tool, "", fmt.Errorf("%s is not a directory; give the one that holds the service", dir)
	}
	out, err := tool.Run(ctx, "env", "GOMOD")
	if err != nil {
		return tool, "", err
	}
	root, file := filepath.Split(strings.TrimSpace(string(out)))
	if file != "go.mod" {
		return tool, "", fmt.Errorf("%s is %w", tool.Dir, ErrNoModule)
	}
	foreign, err := ForeignWorkspace(ctx, root)
	tool.Alone = foreign != ""
	return tool, filepath.Clean(root), err
}

// Ignores reports whether a directory of that name holds no module of the user's own.
func Ignores(name string) bool {
	return name[0] == '.' || name[0] == '_' || slices.Contains([]string{"vendor", "testdata", "node_modules", "third_party"}, name)
}
