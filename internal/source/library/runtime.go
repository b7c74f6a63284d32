package library

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
	"github.com/lastcall/lastcall/internal/usage"
)

// A Runtime is where a module gets the library from. The zero value is nowhere.
type Runtime struct {
	Version string // what go.mod requires
	Replace string // what go.mod replaces that with, if anything
	Dir     string // Replace as an absolute path
	Copy    bool   // Dir holds a copy that scaffold keeps, and not a checkout
}

const (
	unpublished = "v0.0.0"
	ownCopy     = "./" + Dir
)

// IsOwnCopy reports whether the library is a copy inside the module.
func (rt Runtime) IsOwnCopy() bool { return path.Clean(rt.Replace) == Dir }

// Flag returns the value of --runtime that stands for rt: "" for the module's own copy.
func (rt Runtime) Flag() string {
	switch {
	case rt.IsOwnCopy():
		return ""
	case rt.Replace != "":
		return rt.Replace
	}
	return rt.Version
}

// source holds the go.mod and go.sum to start from.
func (rt Runtime) source() fs.FS {
	if rt.Dir == "" || rt.Copy {
		return lastcall.Source()
	}
	return os.DirFS(rt.Dir)
}

// at returns the runtime of a go.mod in moduleDir that replaces the library with a directory.
func at(moduleDir, replace string) Runtime {
	rt := Runtime{Version: unpublished, Replace: filepath.ToSlash(replace), Dir: filepath.Clean(replace)}
	if !filepath.IsAbs(replace) {
		rt.Dir = filepath.Join(moduleDir, replace)
	}
	_, err := os.Stat(filepath.Join(rt.Dir, SumFile))
	rt.Copy = err == nil || rt.IsOwnCopy()
	return rt
}

// from returns rt for a module in another directory, with a relative path.
func (rt Runtime) from(moduleDir string) Runtime {
	if rel, err := filepath.Rel(moduleDir, rt.Dir); err == nil && !filepath.IsAbs(rt.Replace) {
		rt.Replace = filepath.ToSlash(rel)
		if !modfile.IsDirectoryPath(rt.Replace) {
			rt.Replace = "./" + rt.Replace
		}
	}
	return rt
}

// Of returns where the module of a set takes the library from.
func Of(set *change.Set) (rt Runtime, err error) {
	mod, err := GoMod(set)
	if err != nil {
		return rt, err
	}
	for _, r := range mod.Replace {
		if r.Old.Path == Module && r.New.Version == "" {
			rt = at(set.Dir, r.New.Path)
		}
	}
	for _, r := range mod.Require {
		if r.Mod.Path == Module {
			rt.Version = r.Mod.Version
		}
	}
	return rt, nil
}

// Choose returns the runtime for a module in dir that lacks the library. It is
// that of --runtime, or else the one that the workspace has, or else a new copy.
// workspace is a go.work file or "", and home the directory to make a new copy in.
func Choose(flag, dir, workspace, home string) (Runtime, error) {
	if flag != "" {
		return parse(flag, dir)
	}
	if workspace != "" {
		members, err := gotool.Members(workspace)
		if err != nil {
			return Runtime{}, err
		}
		for _, member := range members {
			if rt, err := Of(change.New(member)); err == nil && rt.Dir != "" {
				return rt.from(dir), nil
			}
		}
		if root := filepath.Dir(workspace); isLibrary(filepath.Join(root, Dir)) {
			home = root
		}
	}
	return at(home, ownCopy).from(dir), nil
}

// Find is Of for a module that has the library, and else Choose. tool is in that module.
func Find(ctx context.Context, set *change.Set, tool gotool.Tool, flag string) (Runtime, error) {
	switch rt, err := Of(set); {
	case rt.Dir != "" && !rt.Copy && !isLibrary(rt.Dir):
		return rt, fmt.Errorf("go.mod takes the library from %s, which does not hold it; correct that replace line, or delete it and the require line", rt.Replace)
	case err != nil || rt != (Runtime{}):
		return rt, err
	}
	workspace, err := tool.Workspace(ctx)
	if err != nil {
		return Runtime{}, err
	}
	return Choose(flag, set.Dir, workspace, set.Dir)
}

// parse interprets --runtime. A relative path is tried from the working directory, then from the module.
func parse(value, moduleDir string) (Runtime, error) {
	if module.CanonicalVersion(value) == value && module.Check(Module, value) == nil {
		return Runtime{Version: value}, nil
	}
	cwd, err := PhysicalWorkingDir()
	if err != nil {
		return Runtime{}, err
	}
	for _, base := range []string{cwd, moduleDir} {
		if rt := at(base, filepath.Clean(value)); isLibrary(rt.Dir) {
			return rt.from(moduleDir), nil
		}
	}
	return Runtime{}, usage.Errorf("--runtime: %q is neither a version such as v1.2.3 nor a directory with the go.mod of %s", value, Module)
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
