package library

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// pending lists the module's own Go files that the set changes.
func (u user) pending() []string {
	return slices.DeleteFunc(u.set.Names(), func(name string) bool {
		return path.Ext(name) != ".go" || !fs.ValidPath(name) || strings.HasPrefix(name, Dir+"/")
	})
}

// Imports returns what the module of a set will import: its own files under any build
// tags, its tests, and the other modules that it uses. tool is in that module.
func Imports(ctx context.Context, set *change.Set, tool gotool.Tool) (imports []string, err error) {
	names, root := user{set: set}.pending(), os.DirFS(set.Dir)
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil // what cannot be read cannot be built either
		}
		base := entry.Name()
		ignored := base[0] == '.' || base[0] == '_'
		if !entry.IsDir() {
			if !ignored && path.Ext(name) == ".go" {
				names = append(names, name)
			}
			return nil
		}
		_, noModule := os.Stat(filepath.Join(set.Path(name), "go.mod"))
		if ignored || noModule == nil || base == "testdata" || name == "vendor" || name == Dir {
			return fs.SkipDir
		}
		return nil
	})
	for _, name := range names {
		text, _, _ := set.Read(name) // as above
		imports = append(imports, importsOf(name, text)...)
	}
	// This fails while go.mod or go.sum is stale. The build then shows if that has hidden an import.
	const format = `{{with .Module}}{{if not (or .Main (eq .Path "` + Module + `"))}}{{join $.Imports " "}}{{end}}{{end}}`
	listed, _ := tool.Run(ctx, "list", "-e", "-deps", "-test", "-buildvcs=false", "-f", format, "./...")
	return append(imports, strings.Fields(string(listed))...), err
}
