package change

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

	"github.com/lastcall/lastcall/internal/gotool"
	"github.com/lastcall/lastcall/internal/library"
)

// GoMod returns the module's go.mod as it will be.
func (s *Set) GoMod() (*modfile.File, error) {
	text, _, err := s.Read("go.mod")
	if err != nil {
		return nil, err
	}
	return modfile.Parse(s.path("go.mod"), []byte(text), nil)
}

// Runtime returns where the module takes the library from, if it requires it.
func (s *Set) Runtime() (rt library.Runtime, required bool, err error) {
	mod, err := s.GoMod()
	if err != nil {
		return rt, false, err
	}
	for _, r := range mod.Require {
		if r.Mod.Path == library.Module {
			rt.Version, required = r.Mod.Version, true
		}
	}
	for _, r := range mod.Replace {
		if dir := r.New.Path; r.Old.Path == library.Module && r.New.Version == "" {
			if rt.Replace, rt.Staged = dir, dir; !filepath.IsAbs(dir) {
				dir = s.path(dir)
			}
			rt.Source = os.DirFS(dir)
		}
	}
	return rt, required, nil
}

// CopyLibrary writes the files of a copy of the library.
func (s *Set) CopyLibrary(files library.Files) error {
	for name, data := range files {
		if err := s.Write(path.Join(library.Dir, name), Plain(data)); err != nil {
			return err
		}
	}
	return nil
}

// Require gives go.mod, go.sum and go.work what the changed code needs of the
// library. fresh is the copy that the set writes, if it writes one. The go
// command works on a scratch go.mod, so the module stays as it is.
func (s *Set) Require(ctx context.Context, tool gotool.Tool, rt library.Runtime, fresh library.Files) error {
	scratch, err := os.MkdirTemp("", "scaffold-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if fresh != nil {
		rt.Staged = filepath.Join(scratch, "library")
	}
	mod, err := s.GoMod()
	if err != nil {
		return err
	}
	sums, _, err := s.Read("go.sum")
	if err := cmp.Or(err, rt.Require(mod), fresh.Write(rt.Staged)); err != nil {
		return err
	}
	more, err := fs.ReadFile(rt.Source, "go.sum")
	if err != nil {
		return err
	}
	mod.SetRequireSeparateIndirect(mod.Require)
	mod.Cleanup()
	lines := slices.Compact(slices.Sorted(strings.Lines(sums + "\n" + Plain(more))))
	files, overlay := library.Files{"go.mod": modfile.Format(mod.Syntax), "go.sum": []byte(strings.TrimLeft(strings.Join(lines, ""), "\n"))}, map[string]string{}
	for _, name := range s.Names() {
		if path.Ext(name) == ".go" && !strings.HasPrefix(name, library.Dir+"/") {
			if overlay[s.path(name)] = ""; s.files[name].now != nil {
				stand := path.Join("source", strings.ReplaceAll(name, "..", "up"))
				files[stand], overlay[s.path(name)] = s.files[name].now, filepath.Join(scratch, stand)
			}
		}
	}
	if files["overlay.json"], err = json.Marshal(map[string]any{"Replace": overlay}); err != nil {
		return err
	}
	if err := files.Write(scratch); err != nil {
		return err
	}

	// Tidying ignores a workspace, so it would fail to find a sibling module.
	leans, err := s.joinWorkspace(ctx, tool, mod)
	if tool.Alone = true; err == nil && !leans {
		_, err = tool.Run(ctx, "mod", "tidy", "-modfile", filepath.Join(scratch, "go.mod"), "-overlay", filepath.Join(scratch, "overlay.json"))
	}
	if err != nil {
		return err
	}
	tidy, modErr := rt.Settle(filepath.Join(scratch, "go.mod"))
	tidySums, sumErr := os.ReadFile(filepath.Join(scratch, "go.sum"))
	return cmp.Or(modErr, sumErr, s.Write("go.mod", string(tidy)), s.Write("go.sum", string(tidySums)))
}

func workspace(ctx context.Context, tool gotool.Tool) (string, error) {
	out, err := tool.Run(ctx, "env", "GOWORK")
	if file := strings.TrimSpace(string(out)); file != "off" {
		return file, err
	}
	return "", err
}

// joinWorkspace raises the workspace's Go version to the module's. It reports
// whether the module imports another that only the workspace lets it find.
func (s *Set) joinWorkspace(ctx context.Context, tool gotool.Tool, mod *modfile.File) (leans bool, err error) {
	file, err := workspace(ctx, tool)
	if file == "" {
		return false, err
	}
	name, err := filepath.Rel(s.Dir, file)
	if err != nil {
		return false, err
	}
	text, _, err := s.Read(filepath.ToSlash(name))
	if err != nil {
		return false, err
	}
	work, err := modfile.ParseWork(file, []byte(text), nil)
	if err != nil {
		return false, err
	}
	if work.Go == nil || version.Compare("go"+work.Go.Version, "go"+mod.Go.Version) < 0 {
		if err := cmp.Or(work.AddGoStmt(mod.Go.Version), s.Write(filepath.ToSlash(name), string(modfile.Format(work.Syntax)))); err != nil {
			return false, err
		}
	}
	out, err := tool.Run(ctx, "list", "-e", "-deps", "-test", "-f", "{{with .Module}}{{if .Main}}{{.Path}}{{end}}{{end}}", "./...")
	return slices.ContainsFunc(strings.Fields(string(out)), func(sibling string) bool {
		return sibling != mod.Module.Mod.Path && !slices.ContainsFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == sibling })
	}), err
}
