package library

import (
	"cmp"
	"context"
	"encoding/json"
	"go/version"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/lastcall/lastcall/internal/source/change"
)

// genproto is the first version that no longer holds the packages split off into modules of
// their own. The Nacos SDK asks for an older one that does, as many apps do, and beside a
// current gRPC that makes those imports ambiguous. A later one would raise all that it requires.
var genproto = module.Version{Path: "google.golang.org/genproto", Version: "v0.0.0-20230530153820-e85fd2cbaebc"}

// oldGenproto is the version that the Nacos SDK asks for.
var oldGenproto = module.Version{Path: genproto.Path, Version: "v0.0.0-20230410155749-daa745c078e1"}

// excludeOldGenproto lets a module with the Nacos SDK build in a workspace. Tidying drops the
// requirement of a newer one as unused, and only a workspace then looks into the old one.
func excludeOldGenproto(mod *modfile.File) error {
	if slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return strings.HasPrefix(r.Mod.Path, "github.com/nacos-group/") }) {
		return mod.AddExclude(oldGenproto.Path, oldGenproto.Version)
	}
	return nil
}

// Pin makes a service's go.mod require at least the Go version and the
// dependencies that the library in source was tested with. It lowers nothing.
// A "go mod tidy" afterwards drops what the service does not use.
func Pin(service *modfile.File, source fs.FS) error {
	data, err := fs.ReadFile(source, "go.mod")
	if err != nil {
		return err
	}
	lib, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil {
		return err
	}
	if lib.Go != nil && (service.Go == nil || version.Compare("go"+service.Go.Version, "go"+lib.Go.Version) < 0) {
		if err := service.AddGoStmt(lib.Go.Version); err != nil {
			return err
		}
	}

	var pins []module.Version
	for _, r := range lib.Require {
		if pins = append(pins, r.Mod); r.Mod.Path == "google.golang.org/grpc" {
			pins = append(pins, genproto)
		}
	}
	for _, pin := range pins {
		i := slices.IndexFunc(service.Require, func(r *modfile.Require) bool { return r.Mod.Path == pin.Path })
		if i < 0 {
			service.AddNewRequire(pin.Path, pin.Version, true)
		} else if semver.Compare(service.Require[i].Mod.Version, pin.Version) < 0 {
			if err := service.AddRequire(pin.Path, pin.Version); err != nil {
				return err
			}
		}
	}
	return nil
}

// GoMod returns the go.mod of a set's module, as it will be.
func GoMod(set *change.Set) (*modfile.File, error) {
	text, _, err := set.Read("go.mod")
	if err != nil {
		return nil, err
	}
	return modfile.Parse(set.Path("go.mod"), []byte(text), nil)
}

// Require makes mod require a version of the library in source, and take it from dir if
// that is given. From there, "go mod tidy" arrives at the versions that it was tested with.
func Require(mod *modfile.File, source fs.FS, version, dir string) error {
	if !slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == Module }) {
		// AddRequire would put it in the last block, among the indirect ones.
		mod.SetRequireSeparateIndirect(append(mod.Require, &modfile.Require{Mod: module.Version{Path: Module, Version: version}}))
	}
	if err := Pin(mod, source); err != nil || dir == "" {
		return err
	}
	return mod.AddReplace(Module, "", dir, "")
}

// tidy gives a module's go.mod and go.sum what its code, as it will be, needs of the
// library in staged, a directory that stands for rt.Dir. The go command works on
// a scratch go.mod, so the module stays as it is.
func (u user) tidy(ctx context.Context, rt Runtime, staged string, siblings []string) error {
	scratch, err := os.MkdirTemp("", "scaffold-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	mod, err := GoMod(u.set)
	if err != nil {
		return err
	}
	source, was := rt.source(), goOf(mod)
	if staged != "" {
		source = os.DirFS(staged)
	}
	ours, _, readErr := u.set.Read("go.sum")
	theirs, err := fs.ReadFile(rt.source(), "go.sum")
	if err := cmp.Or(readErr, err, Require(mod, source, rt.Version, staged)); err != nil {
		return err
	}
	mod.SetRequireSeparateIndirect(mod.Require)
	mod.Cleanup()
	sumLines := slices.Compact(slices.Sorted(strings.Lines(ours + "\n" + change.Plain(theirs))))
	files, err := u.overlay(scratch)
	if err != nil {
		return err
	}
	files["go.mod"], files["go.sum"] = string(modfile.Format(mod.Syntax)), strings.TrimLeft(strings.Join(sumLines, ""), "\n")
	if err := files.Write(scratch); err != nil {
		return err
	}
	if !u.leansOn(siblings, mod) { // tidying ignores a workspace, so it would not find the sibling
		u.tool.Alone = true
		if _, err := u.tool.Run(ctx, "mod", "tidy", "-modfile", filepath.Join(scratch, "go.mod"), "-overlay", filepath.Join(scratch, overlayFile)); err != nil {
			return err
		}
	}

	tidied := change.New(scratch)
	if mod, err = GoMod(tidied); err != nil {
		return err
	}
	if staged != "" {
		err = mod.AddReplace(Module, "", rt.Replace, "")
	}
	if staged != "" || len(siblings) > 0 { // otherwise it may be for "go install PATH@VERSION", which refuses an exclude
		err = cmp.Or(err, excludeOldGenproto(mod))
	}
	if u.adopted {
		err = cmp.Or(err, keepBehaviour(mod, mod.Godebug, was, goOf(mod), u.imports))
	}
	sum, _, sumErr := tidied.Read("go.sum")
	if err := cmp.Or(err, sumErr); err != nil {
		return err
	}
	u.set.Fold("go.sum")
	return u.set.WriteAll(change.Files{"go.mod": string(modfile.Format(mod.Syntax)), "go.sum": sum})
}

const overlayFile = "overlay.json"

// overlay returns files for scratch that show the go command the module's code as it will be.
func (u user) overlay(scratch string) (change.Files, error) {
	files, replace := change.Files{}, map[string]string{}
	for _, name := range u.pending() {
		text, exists, err := u.set.Read(name)
		if err != nil {
			return nil, err
		}
		replace[u.set.Path(name)] = ""
		if stand := path.Join("source", name); exists {
			files[stand], replace[u.set.Path(name)] = text, filepath.Join(scratch, stand)
		}
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	files[overlayFile] = string(data)
	return files, err
}

// leansOn reports whether the module imports one of its siblings that only the workspace lets it find.
func (u user) leansOn(siblings []string, mod *modfile.File) bool {
	within := func(pkg, module string) bool { return strings.HasPrefix(pkg+"/", module+"/") }
	own := mod.Module.Mod.Path
	return slices.ContainsFunc(siblings, func(sibling string) bool {
		replaced := slices.ContainsFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == sibling })
		return !replaced && slices.ContainsFunc(u.imports, func(pkg string) bool {
			return within(pkg, sibling) && (!within(pkg, own) || len(sibling) > len(own))
		})
	})
}
