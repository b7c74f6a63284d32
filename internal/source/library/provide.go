package library

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// Extend adds to a set what the code of its module, as it will be, needs of the library:
// the packages in its copy, if rt is one, and go.mod and go.sum. It refuses a copy of
// another version. tool is in that module. The kept versions, which may be nil, rise only as
// far as those packages need; the others rise to what the library was tested with.
func Extend(ctx context.Context, set *change.Set, tool gotool.Tool, rt Runtime, kept Versions) error {
	_, err := provide(ctx, set, tool, rt, kept, false)
	return err
}

// Upgrade is Extend that brings the copy to this program's version. The other modules of a
// workspace give up their own copies for it. It returns the directories of all that share it.
func Upgrade(ctx context.Context, set *change.Set, tool gotool.Tool, rt Runtime, kept Versions) (dirs []string, err error) {
	return provide(ctx, set, tool, rt, kept, true)
}

func provide(ctx context.Context, set *change.Set, tool gotool.Tool, rt Runtime, kept Versions, upgrade bool) (dirs []string, err error) {
	workspace, err := enclosingWorkspace(ctx, set.Dir)
	if err != nil {
		return nil, err
	}
	users, siblings, err := usersOf(set, tool, rt, workspace, upgrade)
	if err != nil {
		return nil, err
	}
	var imports []string
	for i, u := range users {
		if users[i].imports, err = Imports(ctx, u.set, u.tool); err != nil {
			return nil, err
		}
		imports = append(imports, users[i].imports...)
	}

	staged := rt.Dir
	if rt.Copy {
		if staged, err = os.MkdirTemp("", "scaffold-library-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(staged)
		held, err := checkCopy(set.In(rt.Dir), upgrade)
		if err != nil {
			return nil, err
		}
		if !upgrade || workspace != "" || !rt.IsOwnCopy() { // a service elsewhere may need what it holds
			imports = append(imports, held...)
		}
		fresh, err := stage(ctx, tool, staged, set.In(rt.Dir), imports, kept)
		if err != nil {
			return nil, err
		}
		if err := replace(set.In(rt.Dir), fresh); err != nil {
			return nil, err
		}
	}
	for i, u := range users {
		own := rt
		u.adopted = kept != nil
		if i > 0 {
			own = rt.from(u.set.Dir)
		}
		if err := u.tidy(ctx, own, staged, siblings); err != nil {
			return nil, err
		}
		if u.listed {
			err = cmp.Or(err, raiseGo(u, workspace))
		}
		dirs = append(dirs, u.set.Dir)
	}
	return dirs, err
}

// checkCopy returns the packages that a copy holds, if it may be replaced.
func checkCopy(dir *change.Set, upgrade bool) (held []string, err error) {
	sums, err := ReadSums(dir)
	if err != nil || isCurrent(sums) {
		return packagesOf(sums), err
	}
	if err = refuseDowngrade(dir); err == nil && !upgrade {
		err = fmt.Errorf(`the library in %s is of another version; run "scaffold upgrade" first`, dir.Dir)
	}
	return packagesOf(sums), err
}

// raiseGo raises a workspace's Go version to that of one of its modules.
func raiseGo(u user, workspace string) error {
	mod, err := GoMod(u.set)
	if err != nil {
		return err
	}
	root, name := u.set.In(filepath.Dir(workspace)), filepath.Base(workspace)
	text, _, err := root.Read(name)
	if err != nil {
		return err
	}
	work, err := modfile.ParseWork(workspace, []byte(text), nil)
	if err != nil {
		return err
	}
	was, unchanged := "1.18", string(modfile.Format(work.Syntax)) // the version that brought workspaces
	if work.Go != nil {
		was = work.Go.Version
	}
	if before(was, mod.Go.Version) {
		err = work.AddGoStmt(mod.Go.Version)
	}
	if u.adopted && err == nil { // a workspace ignores the godebug lines of its modules
		err = keepBehaviour(work, work.Godebug, was, work.Go.Version, u.imports)
	}
	if edited := string(modfile.Format(work.Syntax)); edited != unchanged && err == nil {
		return root.Write(name, edited)
	}
	return err
}
