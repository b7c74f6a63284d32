package edit

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// ErrNoApp means that the code does not call fx.New where it can be seen.
var ErrNoApp = errors.New("found no call of fx.New")

// An App is a call that builds an fx app: of fx.New, or of a function that
// passes its options on to that.
type App struct {
	*Code
	call node
	// fixed is how many of the call's arguments come before the options.
	fixed int
	// single says that the options are one argument, such as a slice.
	single bool
	// inner are the calls that the options then go through, fx.New's first, and params their way there.
	inner   []node
	params  []*types.Var
	reached []node // the code that its options lead to
}

// Place is the call's file and line.
func (a *App) Place() string { return a.placeOf(a.call) }

// Dir is the directory of the call's package.
func (a *App) Dir() string { return a.call.pkg.Dir }

// Module is the path of the module that the call is in.
func (a *App) Module() string { return a.call.pkg.Module.Path }

// Main returns the directory of the app's main package within the module, or "" unless there is just one.
func (a *App) Main() (dir string) {
	for _, pkg := range a.packages {
		if pkg.Name == "main" && slices.Contains(slices.Collect(packages.Postorder([]*packages.Package{pkg})), a.call.pkg) {
			if dir != "" {
				return ""
			}
			dir, _ = filepath.Rel(a.Tool.Dir, pkg.Dir) // both are absolute
		}
	}
	return filepath.ToSlash(dir)
}

// Program returns the apps of the main package that tool is in which have lifecycle.Module.
func Program(ctx context.Context, tool gotool.Tool, moduleDir string) ([]*App, error) {
	code, err := load(ctx, tool, ".")
	if err != nil {
		return nil, err
	}
	code.Tool.Dir = moduleDir
	if code.broken(nil) != nil { // the compiler will say why
		return nil, nil
	}
	return slices.DeleteFunc(code.apps(), func(a *App) bool { a.reach(); return !a.Has(first) }), nil
}

// Find returns the one app in or below dir, or the one that at names as
// FILE[:LINE]. note is told of the packages that are compiled meanwhile.
func Find(ctx context.Context, dir, at string, note func(string)) (*App, error) {
	within := func(a *App) bool { return inside(dir, a.Dir()) || !a.inModule(a.call) }
	if at != "" {
		file, line := splitPlace(at, dir)
		info, err := os.Stat(file)
		if err != nil {
			return nil, fmt.Errorf("--at: %w", err)
		}
		dir, within = filepath.Dir(file), func(a *App) bool { return a.covers(info, line) }
	}
	tools, err := modules(ctx, dir)
	if err != nil {
		return nil, err
	}
	var all []*App
	for _, tool := range tools {
		tool.Note = note
		code, err := load(ctx, tool, "./...")
		if err != nil {
			return nil, err
		}
		found := code.apps()
		if err := code.broken(found); err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(a *App) bool { return !within(a) })
	switch {
	case len(chosen) == 1 && !chosen[0].inModule(chosen[0].call):
		return nil, fmt.Errorf("%w that can be edited: the one at %s is in a library", ErrNoApp, chosen[0].Place())
	case len(chosen) == 1:
		chosen[0].reach()
		return chosen[0], nil
	case len(all) == 0:
		return nil, fmt.Errorf("%w in %s", ErrNoApp, dir)
	case len(chosen) == 0:
		return nil, fmt.Errorf("there is no fx app there; choose one of these:%s", choices(all))
	}
	return nil, fmt.Errorf("found %d fx apps; choose one:%s", len(chosen), choices(chosen))
}

func inside(dir, path string) bool {
	abs, _ := filepath.Abs(dir)
	rel, err := filepath.Rel(abs, path)
	return err == nil && filepath.IsLocal(rel)
}

// splitPlace tries the file from the working directory, then from dir.
func splitPlace(at, dir string) (file string, line int) {
	file = at
	if strings.Contains(at, ":") {
		i := strings.LastIndex(at, ":")
		if n, err := strconv.Atoi(at[i+1:]); err == nil {
			file, line = at[:i], n
		}
	}
	if _, err := os.Stat(file); err != nil && !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	return file, line
}

func (a *App) covers(file os.FileInfo, line int) bool {
	from, to := a.fset.PositionFor(a.call.Node().Pos(), false), a.fset.PositionFor(a.call.Node().End(), false)
	info, err := os.Stat(from.Filename)
	return err == nil && os.SameFile(info, file) && (line == 0 || from.Line <= line && line <= to.Line)
}

func choices(apps []*App) string {
	var lines []string
	for _, a := range apps {
		line := fmt.Sprintf("\n  --at %s  (%s)", a.Place(), a.call.function())
		if !a.inModule(a.call) {
			line = fmt.Sprintf("\n  in a library, which takes no options that add can extend: %s (%s)", a.Place(), a.call.function())
		} else if len(a.inner) > 0 && !a.inModule(a.inner[0]) {
			line += ", whose fx.New is in " + a.inner[0].pkg.PkgPath
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// broken returns the compiler's complaints, if they concern an app or may hide one.
func (c *Code) broken(apps []*App) error {
	roots := c.packages
	if len(apps) > 0 {
		roots = nil
	}
	for _, a := range apps {
		roots = append(roots, a.call.pkg)
	}
	for pkg := range packages.Postorder(roots) {
		if len(pkg.Errors) > 0 {
			return fmt.Errorf("%s does not build as it is; mend that first:\n%s", pkg.PkgPath, strings.TrimPrefix(pkg.Errors[0].Error(), "-: "))
		}
	}
	return nil
}

// declaration returns the function that n is in, or nil.
func (n node) declaration() *ast.FuncDecl {
	for at := range n.Enclosing((*ast.FuncDecl)(nil)) {
		return at.Node().(*ast.FuncDecl)
	}
	return nil
}

// function names the function that n is in, as the lifecycle does.
func (n node) function() string {
	decl := n.declaration()
	switch {
	case decl == nil:
		return "package " + n.pkg.Name
	case decl.Recv != nil:
		return n.pkg.Name + "." + strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*") + "." + decl.Name.Name
	}
	return n.pkg.Name + "." + decl.Name.Name
}
