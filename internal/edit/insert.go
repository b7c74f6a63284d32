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

	"github.com/lastcall/lastcall/internal/change"
	"github.com/lastcall/lastcall/internal/library"
)

// Lifecycle is the option that every other needs.
var Lifecycle = Option{Package: "lifecycle", Func: "Module"}

// Call writes the option, with its package under the given name.
func (o Option) Call(pkg string) string {
	if o.Name == "" {
		return pkg + "." + o.Func + "()"
	}
	return fmt.Sprintf("%s.%s(%q)", pkg, o.Func, o.Name)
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

// Insert adds the options to the app, and blank imports of the library's
// packages in linked. It keeps what the set has already changed in that file.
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
		calls = append(calls, o.Call(e.nameOf(library.Module+"/"+o.Package)))
	}
	for _, pkg := range linked {
		if quoted := strconv.Quote(library.Module + "/" + pkg); !strings.Contains(e.text, quoted) {
			e.imports = append(e.imports, "_ "+quoted)
		}
	}
	e.addItems(calls, slices.Contains(options, Lifecycle))
	e.addImports()
	edited, err := udiff.Apply(e.text, e.edits)
	if err != nil {
		return err
	}
	return save(set, filepath.ToSlash(name), change.Plain(data), change.Plain([]byte(edited)))
}

// save formats the file only if it was formatted before.
func save(set *change.Set, name, was, edited string) error {
	pending, _, err := set.Read(name)
	if err != nil {
		return err
	}
	edited, clean := change.Merge(was, pending, edited)
	if !clean {
		return fmt.Errorf("these modules change the same lines of %s; add them one at a time", name)
	}
	if neat, _ := format.Source([]byte(was)); string(neat) == was {
		if neat, err = format.Source([]byte(edited)); err != nil {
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
func (e *editor) addItems(calls []string, first bool) {
	at := e.fixed
	for i, item := range e.items {
		if name := e.callee(item); !first && strings.HasPrefix(name, library.Module+"/") && (strings.HasSuffix(name, ".Module") || strings.HasSuffix(name, ".Named")) {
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
	group := "\t" + strings.Join(e.imports, "\n\t") + "\n"
	switch {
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
