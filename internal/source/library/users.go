package library

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// A user is a module that takes the library.
type user struct {
	set     *change.Set
	tool    gotool.Tool
	listed  bool // in the workspace
	adopted bool // it had a go.mod before
	imports []string
}

// enclosingWorkspace returns the go.work file over dir even if GOWORK is off, since its modules may share dir's copy.
func enclosingWorkspace(ctx context.Context, dir string) (string, error) {
	if file, err := (gotool.Tool{Dir: dir}).Workspace(ctx); file != "" || err != nil {
		return file, err
	}
	return gotool.Tool{Dir: dir, Env: []string{"GOWORK=auto"}}.Workspace(ctx)
}

// usersOf returns the set's module, and then the others that share its copy: those of the
// workspace, listed or not, and those nested in the module. With unite, the other copies of
// a workspace that lists the module are removed, and their users join. siblings are the module
// paths of the workspace's members.
func usersOf(set *change.Set, tool gotool.Tool, rt Runtime, workspace string, unite bool) (users []user, siblings []string, err error) {
	var members []string
	root := set.Dir
	if workspace != "" {
		if members, err = gotool.Members(workspace); err != nil {
			return nil, nil, err
		}
		root = filepath.Dir(workspace)
	}
	among := func(dirs []string, dir string) bool {
		return slices.ContainsFunc(dirs, func(other string) bool { return gotool.SameDir(other, dir) })
	}
	users = []user{{set: set, tool: tool, listed: among(members, set.Dir)}}
	copies := []string{rt.Dir} // whose users are to share the first
	for _, dir := range members {
		if mod, err := GoMod(set.In(dir)); err == nil && mod.Module != nil { // the go command reports a broken one
			siblings = append(siblings, mod.Module.Mod.Path)
		}
		if theirs, _ := Of(set.In(dir)); unite && users[0].listed && rt.Copy && theirs.Copy && !among(copies, theirs.Dir) {
			if _, err := checkCopy(set.In(theirs.Dir), true); err != nil {
				return nil, nil, err
			}
			if err := replace(set.In(theirs.Dir), nil); err != nil {
				return nil, nil, err
			}
			copies = append(copies, theirs.Dir)
		}
	}
	seen := []string{set.Dir}
	for _, dir := range slices.Concat(members, modulesIn(root)) {
		if theirs, _ := Of(set.In(dir)); rt.Copy && theirs.Dir != "" && among(copies, theirs.Dir) && !among(seen, dir) {
			listed := among(members, dir)
			users = append(users, user{set: set.In(dir), tool: gotool.Tool{Dir: dir, Alone: !listed, Note: tool.Note}, listed: listed})
			seen = append(seen, dir)
		}
	}
	return users, siblings, nil
}

// modulesIn returns the directories in and below root that have a go.mod.
func modulesIn(root string) (dirs []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be read cannot be changed
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && gotool.Ignores(entry.Name()):
			return fs.SkipDir
		case entry.Name() == "go.mod":
			dirs = append(dirs, filepath.Join(root, filepath.Dir(name)))
		}
		return nil
	})
	return dirs
}
