package edit

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/library"
)

// first is the option that every other needs.
var first = Option{Package: library.Path("lifecycle"), Name: "Module"}

// String writes the option as Go.
func (o Option) String() string { return o.under(path.Base(o.Package)) }

// under writes the option with its package under the given name.
func (o Option) under(pkg string) string {
	switch {
	case o.Variable:
		return pkg + "." + o.Name
	case o.Argument == "":
		return pkg + "." + o.Name + "()"
	}
	return fmt.Sprintf("%s.%s(%q)", pkg, o.Name, o.Argument)
}

// An editor collects insertions into one file.
type editor struct {
	node           // the file
	name    string // in the set
	tokens  *token.File
	text    string
	edits   []udiff.Edit
	imports []string            // to add, as written
	names   map[string][]string // that those give to packages, by path
}

// editors are those of one insertion, by file.
type editors map[*ast.File]*editor

func (a *App) editorOf(all editors, set *change.Set, n node) (*editor, error) {
	if e := all[n.file()]; e != nil {
		return e, nil
	}
	e := &editor{node: n.top(), tokens: a.fset.File(n.Node().Pos()), names: map[string][]string{}}
	name, err := filepath.Rel(set.Dir, e.tokens.Name())
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(e.tokens.Name())
	if err != nil || len(data) != e.tokens.Size() || !filepath.IsLocal(name) {
		return nil, cmp.Or(err, fmt.Errorf("%w that can be edited: the code at %s uses cgo", ErrNoApp, a.placeOf(n)))
	}
	e.name, e.text, all[n.file()] = filepath.ToSlash(name), string(data), e
	return e, nil
}

// Insert adds the options to the app, blank imports of the packages in linked, and the stages
// of those hooks that are settled. It is called once, and nothing else in the set may change those files.
func (a *App) Insert(set *change.Set, options []Option, linked []string, hooks []Hook) error {
	home, ok := a.home()
	if !ok {
		return fmt.Errorf("%w that can be edited: the options of the one at %s are in generated code, or in no list of their own", ErrNoApp, a.Place())
	}
	all := editors{}
	e, err := a.editorOf(all, set, home.node)
	if err != nil {
		return err
	}
	var calls []string
	for _, o := range options {
		calls = append(calls, o.under(e.nameOf(o.Package, home.open)))
	}
	for _, pkg := range linked {
		if quoted := strconv.Quote(pkg); !strings.Contains(e.text, quoted) {
			e.imports = append(e.imports, "_ "+quoted)
		}
	}
	for _, h := range hooks {
		if !h.Settled() {
			continue
		}
		target := a.target(&h, hooks)
		name := e.spell(target, home.open)
		if name == "" && a.canStageInPlace(&h) {
			there, err := a.editorOf(all, set, h.site)
			if err != nil {
				return err
			}
			there.stage(h.receiver(), h.Stage)
			continue
		}
		call := fmt.Sprintf("%s.Assign(%s, %[1]s.%[3]s)", e.nameOf(first.Package, home.open), cmp.Or(name, strconv.Quote(fullName(target))), h.Stage)
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	if len(calls) > 0 {
		e.addItems(home, calls, slices.Contains(options, first))
	}
	for _, e := range all {
		e.addImports()
		edited, err := udiff.Apply(e.text, e.edits)
		if err := cmp.Or(err, save(set, e.name, change.Plain([]byte(e.text)), change.Plain([]byte(edited)))); err != nil {
			return err
		}
	}
	return nil
}

// stage wraps the lifecycle that a hook is appended to.
func (e *editor) stage(lifecycle ast.Expr, stage string) {
	pkg := e.nameOf(first.Package, lifecycle.Pos())
	e.insert(e.tokens.Offset(lifecycle.Pos()), pkg+".Staged(")
	e.insert(e.tokens.Offset(lifecycle.End()), ", "+pkg+"."+stage+")")
}

// spell returns how f is written at pos with the file's own imports, or "" if it cannot be.
func (e *editor) spell(f *types.Func, pos token.Pos) string {
	switch {
	case f == nil || f.Signature().Recv() != nil || f.Signature().TypeParams() != nil:
	case e.lookUp(f.Name(), pos) == types.Object(f):
		return f.Name()
	case f.Exported() && e.imported(f.Pkg().Path(), pos) != "":
		return e.imported(f.Pkg().Path(), pos) + "." + f.Name()
	}
	return ""
}

func (e *editor) lookUp(name string, pos token.Pos) types.Object {
	_, found := e.pkg.Types.Scope().Innermost(pos).LookupParent(name, pos)
	return found
}

// imported returns the name that the file's own import of a package has at pos, or "".
func (e *editor) imported(importPath string, pos token.Pos) string {
	for _, spec := range e.file().Imports {
		if pkg := e.pkg.TypesInfo.PkgNameOf(spec); pkg != nil && pkg.Imported().Path() == importPath && e.lookUp(pkg.Name(), pos) == types.Object(pkg) {
			return pkg.Name()
		}
	}
	return ""
}

// save formats the file only if it was formatted before.
func save(set *change.Set, name, was, edited string) error {
	if neat, _ := format.Source([]byte(was)); string(neat) == was {
		neat, err := format.Source([]byte(edited))
		if err != nil {
			return err
		}
		edited = string(neat)
	}
	return set.Write(name, edited)
}

func (e *editor) insert(at int, text string) {
	e.edits = append(e.edits, udiff.Edit{Start: at, End: at, New: text})
}
func (e *editor) line(pos token.Pos) int { return e.tokens.PositionFor(pos, false).Line }

// nameOf returns a name for a package that means nothing else at pos.
func (e *editor) nameOf(importPath string, pos token.Pos) string {
	if name := e.imported(importPath, pos); name != "" {
		return name
	}
	name, alias := path.Base(importPath), ""
	for e.lookUp(name, pos) != nil {
		name = "lc" + name
		alias = name + " "
	}
	if !slices.Contains(e.names[importPath], name) {
		e.imports, e.names[importPath] = append(e.imports, alias+strconv.Quote(importPath)), append(e.names[importPath], name)
	}
	return name
}

// addItems puts the calls after the last of our modules, or else first: an
// fx.StopTimeout of the app's counts only after lifecycle.Module.
func (e *editor) addItems(l list, calls []string, atFront bool) {
	at := l.fixed
	for i, item := range l.items {
		if name := e.callee(item); !atFront && strings.HasPrefix(name, library.Module+"/") && (strings.HasSuffix(name, ".Module") || strings.HasSuffix(name, ".Named")) {
			at = i + 1
		}
	}
	before, next := l.open, l.close
	if at > 0 {
		before = l.items[at-1].End()
	}
	if at < len(l.items) {
		next = l.items[at].Pos()
	}
	switch {
	case e.line(before) < e.line(next):
		e.insertLines(before, e.indent(l.items, min(at, len(l.items)-1)), calls, ",")
	case at < len(l.items):
		e.insert(e.tokens.Offset(next), strings.Join(calls, ", ")+", ")
	case at > 0:
		e.insert(e.tokens.Offset(before), ", "+strings.Join(calls, ", "))
	default:
		e.insert(e.tokens.Offset(next), strings.Join(calls, ", "))
	}
	if l.spread { // nothing can stand beside a spread slice
		e.insert(e.tokens.Offset(next), e.nameOf(fxPath, l.open)+".Options(")
		e.insert(e.tokens.Offset(l.Node().(*ast.CallExpr).Ellipsis)+len("..."), ")")
	}
}

// indent is that of the line with the ith item.
func (e *editor) indent(items []ast.Expr, i int) string {
	if i < 0 {
		return "\t"
	}
	line := e.text[e.tokens.Offset(e.tokens.LineStart(e.line(items[i].Pos()))):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// insertLines adds lines below the one that pos is on, and below a comment that begins there.
func (e *editor) insertLines(pos token.Pos, indent string, lines []string, suffix string) {
	line := e.line(pos)
	for _, group := range e.file().Comments {
		for _, c := range group.List {
			if e.line(c.Pos()) == line {
				line = e.line(c.End())
			}
		}
	}
	for _, text := range lines {
		e.insert(e.tokens.Offset(e.tokens.LineStart(line+1)), indent+text+suffix+"\n")
	}
}

// addImports puts them beside an import of ours, or else of fx, or else the last.
func (e *editor) addImports() {
	if len(e.imports) == 0 {
		return
	}
	var (
		decl   *ast.GenDecl
		beside *ast.ImportSpec
		best   int
	)
	for at := range each[*ast.ImportSpec]([]node{e.top()}) {
		spec, rank := at.Node().(*ast.ImportSpec), 0
		if strings.Contains(spec.Path.Value, library.Module) {
			rank = 2
		} else if strings.Contains(spec.Path.Value, fxPath) {
			rank = 1
		}
		if rank >= best {
			decl, beside, best = at.Parent().Node().(*ast.GenDecl), spec, rank
		}
	}
	if decl != nil && decl.Lparen.IsValid() {
		e.addOwnImports(decl)
	}
	group := "\t" + strings.Join(e.imports, "\n\t") + "\n"
	switch {
	case len(e.imports) == 0:
	case decl == nil:
		e.insertLines(e.file().Name.End(), "", []string{"\nimport (\n" + group + ")"}, "")
	case !decl.Lparen.IsValid():
		e.insert(e.tokens.Offset(beside.Pos()), "(\n"+group+"\t")
		e.insertLines(beside.End(), "", []string{")"}, "")
	case e.line(beside.End()) == e.line(decl.Rparen):
		e.insert(e.tokens.Offset(beside.Pos()), strings.Join(e.imports, "; ")+"; ")
	default:
		e.insertLines(beside.End(), e.indent([]ast.Expr{beside.Path}, 0), e.imports, "")
	}
}

// addOwnImports puts those from the app's own module at the end of a block, in one group.
func (e *editor) addOwnImports(decl *ast.GenDecl) {
	last := decl.Specs[len(decl.Specs)-1].(*ast.ImportSpec)
	isOwn := func(quoted string) bool { return strings.Contains(quoted, `"`+e.pkg.Module.Path+"/") }
	own := slices.DeleteFunc(slices.Clone(e.imports), func(line string) bool { return !isOwn(line) })
	if len(own) == 0 || e.line(last.End()) == e.line(decl.Rparen) {
		return
	}
	if !isOwn(last.Path.Value) {
		e.insertLines(last.End(), "", []string{""}, "")
	}
	e.insertLines(last.End(), e.indent([]ast.Expr{last.Path}, 0), own, "")
	e.imports = slices.DeleteFunc(e.imports, isOwn)
}
