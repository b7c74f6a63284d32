// Package library gives a service its copy of the Lastcall library, and the
// go.mod entries that go with it.
package library

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// Module is the library's module path.
	Module = "github.com/lastcall/lastcall"
	// Dir is where a service keeps its copy.
	Dir = "third_party/lastcall"
)

// Files maps slash-separated paths to contents.
type Files map[string][]byte

// Copy picks from source, the root of the Lastcall module, what a service
// needs: the public packages and the internal ones that they import, without
// tests or test data. It adds a [SumFile].
func Copy(source fs.FS) (Files, error) {
	files := Files{}
	for _, name := range []string{"go.mod", "go.sum", "LICENSE"} {
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return nil, err
		}
		files[name] = data
	}
	packages, err := readPackages(source, "config", "lifecycle", "modules")
	if err != nil {
		return nil, err
	}

	var wanted []string
	for dir := range packages {
		if !slices.Contains(strings.Split(dir, "/"), "internal") {
			wanted = append(wanted, dir)
		}
	}
	for i := 0; i < len(wanted); i++ {
		pkg := packages[wanted[i]]
		delete(packages, wanted[i])
		maps.Copy(files, pkg)
		imported, err := pkg.imports()
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, imported...)
	}
	files[SumFile] = files.sums()
	return files, nil
}

// readPackages returns the files under roots, by directory, without tests.
func readPackages(source fs.FS, roots ...string) (map[string]Files, error) {
	packages := map[string]Files{}
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		dir := path.Dir(name)
		if packages[dir] == nil {
			packages[dir] = Files{}
		}
		packages[dir][name], err = fs.ReadFile(source, name)
		return err
	}
	for _, root := range roots {
		if err := fs.WalkDir(source, root, visit); err != nil {
			return nil, err
		}
	}
	return packages, nil
}

// imports returns the directories of the library's packages that f imports.
func (f Files) imports() ([]string, error) {
	var dirs []string
	for name, data := range f {
		if path.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, data, parser.ImportsOnly)
		if err != nil {
			return nil, fmt.Errorf("reading the library: %w", err)
		}
		for _, spec := range file.Imports {
			if dir, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), Module+"/"); ok {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs, nil
}

// Write writes the files under dir, creating directories as needed.
func (f Files) Write(dir string) error {
	for name, data := range f {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}
