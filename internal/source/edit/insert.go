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
	list
	tokens  *token.File
	text    string
	edits   []udiff.Edit
	imports []string          // to add, as written
	names   map[string]string // of packages, by path
}

// Insert adds the options to the app, and blank imports of the packages in linked.
// It is called once, and nothing else in the set may change that file.
func (a *App) Insert(set *change.Set, options []Option, linked []string) error {
	home := a.home()
	e := &editor{list: home, tokens: a.fset.File(home.open), names: map[string]string{}}
	name, err := filepath.Rel(set.Dir, e.tokens.Name())
	if err != nil {
		return err
	}
	data, err := os.ReadFile(e.tokens.Name())
	if e.text = string(data); err != nil || len(data) != e.tokens.Size() || !filepath.IsLocal(name) || ast.IsGenerated(e.file()) {
		return cmp.Or(err, fmt.Errorf("%w that can be edited: the one at %s is in generated code, or uses cgo", ErrNoApp, a.Place()))
	}
	var calls []string
	for _, o := range options {
		calls = append(calls, o.under(e.nameOf(o.Package)))
	}
	for _, pkg := range linked {
		if quoted := strconv.Quote(pkg); !strings.Contains(e.text, quoted) {
			e.imports = append(e.imports, "_ "+quoted)
		}
	}
	e.addItems(calls, slices.Contains(options, first))
	e.addImports()
	edited, err := udiff.Apply(e.text, e.edits)
	if err != nil {
		return err
	}
	return save(set, filepath.ToSlash(name), change.Plain(data), change.Plain([]byte(edited)))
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

// nameOf returns a name for a package that means nothing else at the list.
func (e *editor) nameOf(importPath string) string {
	if name := e.names[importPath]; name != "" {
		return name
	}
	scope := e.pkg.Types.Scope().Innermost(e.open)
	for _, spec := range e.file().Imports {
		if pkg := e.pkg.TypesInfo.PkgNameOf(spec); pkg != nil && pkg.Imported().Path() == importPath {
			if _, found := scope.LookupParent(pkg.Name(), e.open); found == types.Object(pkg) {
				return pkg.Name()
			}
		}
	}
	name, alias := path.Base(importPath), ""
	for {
		if _, taken := scope.LookupParent(name, e.open); taken == nil {
			break
		}
		name = "lc" + name
		alias = name + " "
	}
	e.imports, e.names[importPath] = append(e.imports, alias+strconv.Quote(importPath)), name
	return name
}

// addItems puts the calls after the last of our modules, or else first: an
// fx.StopTimeout of the app's counts only after lifecycle.Module.
func (e *editor) addItems(calls []string, atFront bool) {
	at := e.fixed
	for i, item := range e.items {
		if name := e.callee(item); !atFront && strings.HasPrefix(name, library.Module+"/") && (strings.HasSuffix(name, ".Module") || strings.HasSuffix(name, ".Named")) {
			at = i + 1
		}
	}
	before, next := e.open, e.close
	if at > 0 {
		before = e.items[at-1].End()
	}
	if at < len(e.items) {
		next = e.items[at].Pos()
	}
	switch {
	case e.line(before) < e.line(next):
		e.insertLines(before, e.indent(e.items, min(at, len(e.items)-1)), calls, ",")
	case at < len(e.items):
		e.insert(e.tokens.Offset(next), strings.Join(calls, ", ")+", ")
	case at > 0:
		e.insert(e.tokens.Offset(before), ", "+strings.Join(calls, ", "))
	default:
		e.insert(e.tokens.Offset(next), strings.Join(calls, ", "))
	}
	if e.spread { // nothing can stand beside a spread slice
		e.insert(e.tokens.Offset(next), e.nameOf(fxPath)+".Options(")
		e.insert(e.tokens.Offset(e.Node().(*ast.CallExpr).Ellipsis)+len("..."), ")")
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
