package generate

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/library"
)

// A runtime is where a service gets the library from.
type runtime struct {
	version string // what go.mod requires
	replace string // what go.mod replaces that with, if anything
	staged  string // replace, as seen from the directory that the service is built in
	source  fs.FS  // holds the go.mod and go.sum to start from
}

const (
	unpublished = "v0.0.0"
	ownCopy     = "./" + library.Dir
)

// findRuntime interprets --runtime for a service in serviceDir. A relative path
// is tried from the working directory, then from the service.
func findRuntime(value, serviceDir string) (runtime, error) {
	if value == "" {
		return runtime{unpublished, ownCopy, ownCopy, lastcall.Source()}, nil
	}
	if module.CanonicalVersion(value) == value && module.Check(library.Module, value) == nil {
		return runtime{version: value, source: lastcall.Source()}, nil
	}
	if filepath.IsAbs(value) {
		if dir := filepath.Clean(value); isLibrary(dir) {
			return runtime{unpublished, filepath.ToSlash(dir), dir, os.DirFS(dir)}, nil
		}
	} else {
		cwd, err := physicalWorkingDir()
		if err != nil {
			return runtime{}, err
		}
		for _, dir := range []string{filepath.Join(cwd, value), filepath.Join(serviceDir, value)} {
			if !isLibrary(dir) {
				continue
			}
			rel, err := filepath.Rel(serviceDir, dir)
			return runtime{unpublished, filepath.ToSlash(rel), dir, os.DirFS(dir)}, err
		}
	}
	return runtime{}, optionErrorf("--runtime: %q is neither a version such as v1.2.3 nor a directory with the go.mod of %s", value, library.Module)
}

func isLibrary(dir string) bool {
	data, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(data) == library.Module
}

// seed returns a go.mod and go.sum from which "go mod tidy" arrives at the
// versions that the library was tested with.
func (rt runtime) seed(modulePath string) (library.Files, error) {
	mod := new(modfile.File)
	if err := mod.AddModuleStmt(modulePath); err != nil {
		return nil, err
	}
	if err := library.Pin(mod, rt.source); err != nil {
		return nil, err
	}
	mod.AddNewRequire(library.Module, rt.version, false)
	mod.SetRequireSeparateIndirect(mod.Require)
	if rt.staged != "" {
		if err := mod.AddReplace(library.Module, "", rt.staged, ""); err != nil {
			return nil, err
		}
	}
	sum, err := fs.ReadFile(rt.source, "go.sum")
	return library.Files{"go.mod": modfile.Format(mod.Syntax), "go.sum": sum}, err
}

// settle points the go.mod in dir at the library as seen from the service's final place.
func (rt runtime) settle(dir string) error {
	if rt.replace == rt.staged {
		return nil
	}
	path := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	mod, err := modfile.Parse(path, data, nil)
	if err != nil {
		return err
	}
	if err := mod.AddReplace(library.Module, "", rt.replace, ""); err != nil {
		return err
	}
	return os.WriteFile(path, modfile.Format(mod.Syntax), 0o666)
}
