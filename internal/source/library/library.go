// Package library gives a service the Lastcall library: its copy, if it has one,
// and the go.mod entries that go with it.
package library

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/source/change"
)

const (
	// Module is the library's module path.
	Module = "github.com/lastcall/lastcall"
	// Dir is where a service, or a workspace, keeps its copy.
	Dir = "third_party/lastcall"
)

// Path returns the import path of a package of the library, such as modules/kafka.
func Path(pkg string) string { return Module + "/" + pkg }

// Version returns that of this program. One that was built without a version,
// as by "go run", is named after the library's source.
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	all := change.Files{}
	packages, _ := readPackages(lastcall.Source()) // it is in memory
	for _, files := range packages {
		maps.Copy(all, files)
	}
	return "devel-" + Sum(sums(all))[:12]
})

// Pick returns from source, the root of the Lastcall module, the packages with the
// given import paths and those that they import, without tests or test data. Paths
// that are not a public package of the library are ignored.
func Pick(source fs.FS, imports []string) (change.Files, error) {
	packages, err := readPackages(source)
	if err != nil {
		return nil, err
	}
	wanted := slices.DeleteFunc(slices.Clone(imports), func(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") })
	files := change.Files{}
	for i := 0; i < len(wanted); i++ {
		for name, text := range packages[wanted[i]] {
			files[name], wanted = text, append(wanted, importsOf(name, text)...)
		}
		delete(packages, wanted[i])
	}
	return files, nil
}

// readPackages returns the library's files without tests, by import path.
func readPackages(source fs.FS) (map[string]change.Files, error) {
	packages := map[string]change.Files{}
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("reading the library: %w", err)
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		pkg := Path(path.Dir(name))
		if packages[pkg] == nil {
			packages[pkg] = change.Files{}
		}
		data, err := fs.ReadFile(source, name)
		packages[pkg][name] = change.Plain(data)
		return err
	}
	for _, root := range []string{"config", "lifecycle", "modules"} {
		if err := fs.WalkDir(source, root, visit); err != nil {
			return nil, err
		}
	}
	return packages, nil
}

// importsOf returns what a Go file imports, as far as it can be parsed.
func importsOf(name, text string) (paths []string) {
	if path.Ext(name) != ".go" {
		return nil
	}
	file, _ := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly) // the compiler reports a mistake
	for _, spec := range file.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, "\"`"))
	}
	return paths
}
