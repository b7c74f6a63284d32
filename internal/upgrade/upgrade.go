// Package upgrade carries out scaffold upgrade.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/change"
	"github.com/lastcall/lastcall/internal/gotool"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/progress"
)

// Run gives the module at dir this command's copy of the library, or leaves
// every file as it was. What changes goes to out, and progress to log.
func Run(ctx context.Context, dir string, dryRun bool, out, log io.Writer) error {
	tool, root, err := gotool.In(ctx, dir)
	if err != nil {
		return err
	}
	set := change.New(root)
	tool.Dir = root
	// It fails while go.sum is stale, which the upgrade may well mend.
	listing, listErr := tool.Run(ctx, "list", "-e", "-f", `{{join .Imports " "}}`, "./...")
	imports := strings.Fields(string(listing))
	advice, err := settingsAdvice(dir, root, imports)
	if err != nil {
		return err
	}
	if err := hasCopy(set, imports, listErr); err != nil {
		fmt.Fprint(out, advice)
		return err
	}
	rt, err := library.FindRuntime("", root)
	if err != nil {
		return err
	}
	fresh, err := library.Copy(rt.Source)
	if err != nil {
		return err
	}
	if err := replace(set, fresh); err != nil {
		return err
	}
	step := func(title string, do func() error) error {
		return progress.Step(log, title, func(note func(string)) error {
			tool.Note = note
			return do()
		})
	}
	if err := step("Resolving dependencies", func() error { return set.Require(ctx, tool, rt, fresh) }); err != nil {
		return err
	}
	verdict := "Upgraded. Run the service's tests, which also show whether its plan has changed."
	switch {
	case len(set.Names()) == 0:
		verdict = "The library is up to date."
	case dryRun:
		verdict = "This was a dry run. Nothing was changed."
	default:
		err = set.Apply(ctx, tool, func() error {
			return step("Building", func() error {
				_, err := tool.Run(ctx, "build", "-v", "-buildvcs=false", "-o", os.DevNull, "./...")
				return err
			})
		})
	}
	if err == nil {
		set.Print(out)
		fmt.Fprint(out, verdict, "\n", advice)
	}
	return err
}

// hasCopy also accepts a module that imports the library and does not have it yet.
func hasCopy(set *change.Set, imports []string, listErr error) error {
	rt, required, err := set.Runtime()
	switch {
	case err != nil || path.Clean(rt.Replace) == library.Dir:
		return err
	case rt.Replace != "":
		return fmt.Errorf("the service has no copy of the library; it takes it from %s, so update that", rt.Replace)
	case required:
		return fmt.Errorf("the service has no copy of the library; it requires %s, so use \"go get %s@VERSION\"", rt.Version, library.Module)
	case listErr != nil:
		return listErr
	case !slices.ContainsFunc(imports, func(pkg string) bool { return strings.HasPrefix(pkg, library.Module+"/") }):
		return errors.New(`the module does not use Lastcall; "scaffold add lifecycle" adds it`)
	}
	return nil
}

// replace leaves alone any file that the owner has added, and refuses one that they have edited.
func replace(set *change.Set, fresh library.Files) error {
	written, err := library.ReadSums(os.DirFS(filepath.Join(set.Dir, library.Dir)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var edited []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(written)), maps.Keys(fresh))))) {
		file := path.Join(library.Dir, name)
		text, exists, err := set.Read(file)
		if exists && name != library.SumFile && text != change.Plain(fresh[name]) && library.Sum([]byte(text)) != written[name] {
			edited = append(edited, file)
		}
		if err == nil && fresh[name] == nil {
			err = set.Remove(file)
		}
		if err != nil {
			return err
		}
	}
	if len(edited) > 0 {
		return fmt.Errorf("an upgrade would overwrite your edits to:\n  %s\nKeep them elsewhere, delete those files, and upgrade again", strings.Join(edited, "\n  "))
	}
	return set.CopyLibrary(fresh)
}
