// Package edit finds the fx apps in a user's code by type information, says
// what they hold, and adds options to them.
package edit

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/packages"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

const fxPath = "go.uber.org/fx"

// Code is the packages of one module, of the others in its workspace, and of its libraries that use fx.
type Code struct {
	Tool gotool.Tool // in the module's directory

	fset     *token.FileSet
	packages []*packages.Package
	// values holds what each function, variable and parameter may stand for: a
	// body, or what is assigned or passed to it.
	values map[types.Object][]node
	uses   map[types.Object][]node
}

// A node is a piece of syntax, and its package.
type node struct {
	inspector.Cursor
	pkg *packages.Package
}

func (n node) at(c inspector.Cursor) node { return node{c, n.pkg} }

func (n node) find(child ast.Node) node {
	c, _ := n.FindNode(child)
	return n.at(c)
}

// modules returns the module that dir is in, and those below it that require fx.
func modules(ctx context.Context, dir string) ([]gotool.Tool, error) {
	tool, root, err := gotool.In(ctx, dir)
	var roots []string
	if err == nil {
		roots = append(roots, root)
	} else if !errors.Is(err, gotool.ErrNoModule) {
		return nil, err
	}
	_ = filepath.WalkDir(tool.Dir, func(path string, entry fs.DirEntry, err error) error { // what cannot be read cannot be edited
		if err != nil || !entry.IsDir() || path == tool.Dir {
			return nil
		}
		if gotool.Ignores(entry.Name()) {
			return fs.SkipDir
		}
		if mod, _ := os.ReadFile(filepath.Join(path, "go.mod")); strings.Contains(string(mod), fxPath) {
			roots = append(roots, path)
		}
		return nil
	})
	if roots == nil {
		return nil, err
	}
	tools := make([]gotool.Tool, len(roots))
	for i, root := range roots {
		if tools[i], _, err = gotool.In(ctx, root); err != nil {
			return nil, err
		}
	}
	return tools, nil
}

// load reads the packages that the pattern matches, and what they import.
func load(ctx context.Context, tool gotool.Tool, pattern string) (*Code, error) {
	c := &Code{Tool: tool, fset: token.NewFileSet(), values: map[types.Object][]node{}, uses: map[types.Object][]node{}}
	own, err := toRead(ctx, tool, pattern)
	if err != nil || len(own) == 0 {
		return c, err
	}
	config := &packages.Config{Context: ctx, Dir: tool.Dir, Fset: c.fset, Mode: packages.LoadSyntax | packages.NeedModule}
	if tool.Alone {
		config.Env = append(os.Environ(), "GOWORK=off")
	}
	if c.packages, err = packages.Load(config, own...); err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	for _, pkg := range c.packages {
		for at := range inspector.New(pkg.Syntax).Root().Preorder() {
			c.index(node{at, pkg})
		}
	}
	return c, nil
}

// toRead returns the import paths of the packages whose source may hold an app's hooks or its fx.New.
func toRead(ctx context.Context, tool gotool.Tool, pattern string) (paths []string, err error) {
	// This also compiles what the types come from, with progress.
	const format = `{{with .Module}}{{$.ImportPath}} {{.Path}} {{.Main}} {{join $.Imports " "}}{{end}}`
	out, err := tool.Run(ctx, "list", "-e", "-v", "-deps", "-export", "-buildvcs=false", "-f", format, pattern)
	byModule, wanted := map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) >= 3 && f[1] != fxPath && !strings.HasPrefix(f[0], library.Module+"/") {
			byModule[f[1]] = append(byModule[f[1]], f[0])
			wanted[f[1]] = wanted[f[1]] || f[2] == "true" || slices.Contains(f[3:], fxPath)
		}
	}
	for _, module := range slices.Sorted(maps.Keys(byModule)) {
		if wanted[module] {
			paths = append(paths, byModule[module]...)
		}
	}
	return paths, err
}

func (c *Code) index(n node) {
	assign := func(target ast.Expr, values []ast.Expr, i int) {
		// The fields of all hooks are the same two objects, which would lead from each hook to every other.
		if obj := n.object(target); obj != nil && len(values) > 0 && !isFrom(obj, fxPath) {
			c.values[obj] = append(c.values[obj], n.find(values[min(i, len(values)-1)]))
		}
	}
	switch x := n.Node().(type) {
	case *ast.Ident:
		if obj := n.object(x); obj != nil && n.pkg.TypesInfo.Uses[x] != nil {
			c.uses[obj] = append(c.uses[obj], n)
		}
	case *ast.FuncDecl:
		if obj := n.object(x.Name); x.Body != nil {
			c.values[obj] = append(c.values[obj], n.find(x.Body))
		}
	case *ast.ValueSpec:
		for i, name := range x.Names {
			assign(name, x.Values, i)
		}
	case *ast.AssignStmt:
		for i, target := range x.Lhs {
			assign(target, x.Rhs, i)
		}
	case *ast.RangeStmt:
		assign(x.Value, []ast.Expr{x.X}, 0)
	case *ast.KeyValueExpr:
		if field, ok := n.object(x.Key).(*types.Var); ok && field.IsField() {
			assign(x.Key, []ast.Expr{x.Value}, 0)
		}
	case *ast.CompositeLit:
		if s, ok := n.typeOf(x).Underlying().(*types.Struct); ok && len(x.Elts) == s.NumFields() {
			for i, value := range x.Elts {
				if _, keyed := value.(*ast.KeyValueExpr); !keyed && !isFrom(s.Field(i), fxPath) {
					c.values[s.Field(i)] = append(c.values[s.Field(i)], n.find(value))
				}
			}
		}
	}
}

func isFrom(obj types.Object, pkg string) bool { return obj.Pkg() != nil && obj.Pkg().Path() == pkg }

// typeOf gives an invalid type where the code does not compile.
func (n node) typeOf(x ast.Expr) types.Type {
	if t := n.pkg.TypesInfo.TypeOf(x); t != nil {
		return types.Unalias(t)
	}
	return types.Typ[types.Invalid]
}

// owns reports whether n is in the module, and was written by hand.
func (c *Code) owns(n node) bool { return c.inModule(n) && !ast.IsGenerated(n.file()) }

func (c *Code) inModule(n node) bool { return n.pkg.Module != nil && n.pkg.Module.Dir == c.Tool.Dir }

// object returns what a name, or a name with a qualifier or type arguments, refers to.
func (n node) object(x ast.Expr) types.Object {
	switch x := ast.Unparen(x).(type) {
	case *ast.Ident:
		obj := n.pkg.TypesInfo.ObjectOf(x)
		if f, ok := obj.(*types.Func); ok {
			return f.Origin()
		}
		return obj
	case *ast.SelectorExpr:
		return n.object(x.Sel)
	case *ast.IndexExpr:
		if f, ok := n.object(x.X).(*types.Func); ok {
			return f
		}
	case *ast.IndexListExpr:
		return n.object(x.X)
	}
	return nil
}

// callee returns the full name of the function that x calls, or "".
func (n node) callee(x ast.Node) string {
	if call, ok := x.(*ast.CallExpr); ok {
		switch f := n.object(call.Fun).(type) {
		case *types.Func:
			return f.FullName()
		case *types.Builtin:
			return f.Name()
		}
	}
	return ""
}

// Sound lists the module's packages that build now.
func (c *Code) Sound() (paths []string) {
	for _, pkg := range c.packages {
		if !pkg.IllTyped && len(pkg.GoFiles) > 0 && pkg.Module.Main {
			paths = append(paths, pkg.PkgPath)
		}
	}
	return paths
}

// placeOf is place for a node. In a library, it begins with the package's import path.
func (c *Code) placeOf(n node) string {
	if p := c.fset.PositionFor(n.Node().Pos(), false); !n.pkg.Module.Main {
		return fmt.Sprintf("%s/%s:%d", n.pkg.PkgPath, filepath.Base(p.Filename), p.Line)
	}
	return c.place(n.Node().Pos())
}

// place is a position as the user would type it.
func (c *Code) place(pos token.Pos) string {
	p := c.fset.PositionFor(pos, false)
	if cwd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(cwd, p.Filename); err == nil && filepath.IsLocal(rel) {
			p.Filename = rel
		}
	}
	return fmt.Sprintf("%s:%d", p.Filename, p.Line)
}
