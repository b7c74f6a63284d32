package library

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

const (
	versionFile = "VERSION"
	// attributes has GitHub and GitLab fold the copy in a review, and leave it out of their counts.
	attributes = "* linguist-vendored linguist-generated gitlab-generated\n"
)

// stage writes a copy with the imported packages into dir, a scratch directory, and returns its
// files. What its owner has added to the present copy goes there too, and is not among them.
// kept are versions, by module, that are to rise only if the copy's direct dependencies ask for it.
func stage(ctx context.Context, tool gotool.Tool, dir string, present *change.Set, imports []string, kept Versions) (change.Files, error) {
	added, err := addedTo(present)
	if err != nil {
		return nil, err
	}
	for name, text := range added {
		imports = append(imports, importsOf(name, text)...)
	}
	source := lastcall.Source()
	files, err := Pick(source, append(imports, Path("lifecycle")))
	if err != nil {
		return nil, err
	}
	mod := new(modfile.File)
	license, licenseErr := fs.ReadFile(source, "LICENSE")
	sum, sumErr := fs.ReadFile(source, "go.sum")
	if err := cmp.Or(licenseErr, sumErr, mod.AddModuleStmt(Module), Pin(mod, source)); err != nil {
		return nil, err
	}
	mod.SetRequireSeparateIndirect(mod.Require)
	maps.Copy(files, change.Files{
		"go.mod": string(modfile.Format(mod.Syntax)), "go.sum": change.Plain(sum),
		"LICENSE": change.Plain(license), versionFile: Version() + "\n", ".gitattributes": attributes,
	})
	if err := cmp.Or(added.Write(dir), files.Write(dir)); err != nil {
		return nil, err
	}
	tool.Dir, tool.Alone = dir, true
	if _, err := tool.Run(ctx, "mod", "tidy"); err != nil {
		return nil, err
	}
	if err := keep(ctx, tool, kept); err != nil {
		return nil, err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files[name] = string(data)
	}
	files[SumFile] = sums(files)
	return files, nil
}

// addedTo returns the Go files in a copy that scaffold did not write.
func addedTo(dir *change.Set) (change.Files, error) {
	written, err := ReadSums(dir)
	if err != nil || len(written) == 0 {
		return nil, err
	}
	added := change.Files{}
	return added, fs.WalkDir(os.DirFS(dir.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && path.Ext(name) == ".go" && written[name] == "" {
			var data []byte
			data, err = os.ReadFile(dir.Path(name))
			added[name] = string(data)
		}
		return err
	})
}

// packagesOf returns the import paths of what a copy holds, by its sums.
func packagesOf(sums map[string]string) (paths []string) {
	for name := range sums {
		paths = append(paths, Path(path.Dir(name)))
	}
	return paths
}

// isCurrent reports whether the code in a copy was written from this program's library.
func isCurrent(sums map[string]string) bool {
	for name, sum := range sums {
		if data, err := fs.ReadFile(lastcall.Source(), name); path.Dir(name) != "." && (err != nil || Sum(change.Plain(data)) != sum) {
			return false
		}
	}
	return true
}

// refuseDowngrade keeps an older scaffold from undoing a newer one's upgrade.
func refuseDowngrade(dir *change.Set) error {
	text, _, err := dir.Read(versionFile)
	if version := strings.TrimSpace(text); semver.IsValid(Version()) && semver.Compare(version, Version()) > 0 {
		return fmt.Errorf("the library in %s is %s, and this scaffold is only %s; install a newer one", dir.Dir, version, Version())
	}
	return err
}

// replace makes the copy that dir is in hold fresh, which is empty to remove it. A file
// that its owner has added stays. One that they have edited stays too, and is an error
// if it has to change.
func replace(dir *change.Set, fresh change.Files) error {
	written, err := ReadSums(dir)
	if err != nil {
		return err
	}
	dir.Fold(".")
	var edited []string
	names := slices.Concat(slices.Collect(maps.Keys(written)), slices.Collect(maps.Keys(fresh)), []string{SumFile})
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		text, exists, err := dir.Read(name)
		now, stays := fresh[name]
		switch {
		case err != nil:
		case exists && stays && Sum(now) == written[name]:
		case exists && name != SumFile && text != now && Sum(text) != written[name]:
			edited = append(edited, dir.Path(name))
		case stays:
			err = dir.Write(name, now)
		default:
			err = dir.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	if len(edited) > 0 {
		return fmt.Errorf("that would overwrite your edits to:\n  %s\nKeep them elsewhere, delete those files, and try again", strings.Join(edited, "\n  "))
	}
	return nil
}
