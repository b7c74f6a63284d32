package library

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/lastcall/lastcall"
)

// A Runtime is where a service gets the library from.
type Runtime struct {
	Version string // what go.mod requires
	Replace string // what go.mod replaces that with, if anything
	Staged  string // Replace, as seen from the directory that go.mod is tidied in
	Source  fs.FS  // holds the go.mod and go.sum to start from
}

const (
	unpublished = "v0.0.0"
	// OwnCopy is the Replace of a service that has a copy.
	OwnCopy = "./" + Dir
)

// FindRuntime interprets --runtime for a service in serviceDir. A relative path
// is tried from the working directory, then from the service.
func FindRuntime(value, serviceDir string) (Runtime, error) {
	if value == "" {
		return Runtime{unpublished, OwnCopy, OwnCopy, lastcall.Source()}, nil
	}
	if module.CanonicalVersion(value) == value && module.Check(Module, value) == nil {
		return Runtime{Version: value, Source: lastcall.Source()}, nil
	}
	if filepath.IsAbs(value) {
		if dir := filepath.Clean(value); isLibrary(dir) {
			return Runtime{unpublished, filepath.ToSlash(dir), dir, os.DirFS(dir)}, nil
		}
	} else {
		cwd, err := PhysicalWorkingDir()
		if err != nil {
			return Runtime{}, err
		}
		for _, dir := range []string{filepath.Join(cwd, value), filepath.Join(serviceDir, value)} {
			if !isLibrary(dir) {
				continue
			}
			rel, err := filepath.Rel(serviceDir, dir)
			if rel = filepath.ToSlash(rel); !modfile.IsDirectoryPath(rel) {
				rel = "./" + rel
			}
			return Runtime{unpublished, rel, dir, os.DirFS(dir)}, err
		}
	}
	return Runtime{}, fmt.Errorf("--runtime: %q is neither a version such as v1.2.3 nor a directory with the go.mod of %s", value, Module)
}

// PhysicalWorkingDir does not trust $PWD, in which ".." may lead elsewhere than
// it does on the disk.
func PhysicalWorkingDir() (string, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(cwd)
}

func isLibrary(dir string) bool {
	data, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(data) == Module
}

// Require makes mod take the library from rt.Staged. From there, "go mod tidy"
// arrives at the versions that the library was tested with.
func (rt Runtime) Require(mod *modfile.File) error {
	if len(mod.Require) > 0 && !slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == Module }) {
		// AddRequire would put it in the last block, among the indirect ones.
		mod.SetRequireSeparateIndirect(append(mod.Require, &modfile.Require{Mod: module.Version{Path: Module, Version: rt.Version}}))
	}
	if err := Pin(mod, rt.Source); err != nil {
		return err
	}
	if err := mod.AddRequire(Module, rt.Version); err != nil || rt.Staged == "" {
		return err
	}
	return mod.AddReplace(Module, "", rt.Staged, "")
}

// Settle returns the go.mod at path, with the library as seen from the service's final place.
func (rt Runtime) Settle(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil || rt.Replace == rt.Staged {
		return data, err
	}
	mod, err := modfile.Parse(path, data, nil)
	if err != nil {
		return nil, err
	}
	err = mod.AddReplace(Module, "", rt.Replace, "")
	return modfile.Format(mod.Syntax), err
}
