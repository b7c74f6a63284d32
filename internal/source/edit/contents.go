package edit

import (
	"go/ast"
	"go/constant"
	"go/types"
	"iter"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// follow returns from, and all code that the names in it lead to, up to a depth.
func (c *Code) follow(depth int, from ...node) []node {
	all, seen := slices.Clone(from), map[types.Object]bool{}
	for ; len(from) > 0 && depth != 0; depth-- {
		var next []node
		for n := range each[*ast.Ident](from) {
			if obj := n.object(n.Node().(*ast.Ident)); obj != nil && !seen[obj] {
				seen[obj] = true
				next = append(next, c.values[obj]...)
				next = append(next, c.arguments(n, obj)...)
			}
		}
		all, from = append(all, next...), next
	}
	return all
}

// arguments returns what is passed to a function, if obj is its parameter and
// holds options. A wrapper's are left out: each of its calls is an app.
func (c *Code) arguments(n node, obj types.Object) (args []node) {
	v, _ := obj.(*types.Var)
	decl := n.declaration()
	if v == nil || v.Kind() != types.ParamVar || decl == nil || !strings.HasSuffix(v.Type().String(), fxPath+".Option") {
		return nil
	}
	f, _ := n.object(decl.Name).(*types.Func)
	if f == nil || (f.Signature().Variadic() || !c.inModule(n)) && len(c.uses[f]) > 1 {
		return nil
	}
	for _, call := range c.callsOf(f) {
		for _, arg := range call.Node().(*ast.CallExpr).Args {
			args = append(args, call.find(arg))
		}
	}
	return args
}

func (a *App) reach() { a.reached = a.follow(-1, append(slices.Clip(a.inner), a.call)...) }

// each yields the nodes of one type in some code, each of them once.
func each[T ast.Node](code []node) iter.Seq[node] {
	return func(yield func(node) bool) {
		var kind T
		seen := map[ast.Node]bool{}
		for _, n := range code {
			for at := range n.Preorder(kind) {
				if !seen[at.Node()] && !yield(n.at(at)) {
					return
				}
				seen[at.Node()] = true
			}
		}
	}
}

// An Option is one item of an app's options: a call of a function, with at most one
// string for an argument, or a variable.
type Option struct {
	Package, Name string // the import path, and the function or variable
	Argument      string
	Variable      bool
}

// Has reports whether the app's options lead to o, which is a call.
func (a *App) Has(o Option) bool {
	for n := range each[*ast.CallExpr](a.reached) {
		if call := n.Node().(*ast.CallExpr); n.callee(call) == o.Package+"."+o.Name {
			if len(call.Args) == 0 {
				return true
			}
			if name := n.pkg.TypesInfo.Types[call.Args[0]].Value; name != nil && constant.StringVal(name) == o.Argument {
				return true
			}
		}
	}
	return false
}

// Provides returns where the app provides a type without a name or group, or "".
// The type is written with its package's path.
func (a *App) Provides(typ string) (place string) {
	for n := range each[*ast.CallExpr](a.reached) {
		name := n.callee(n.Node())
		if name != fxPath+".Provide" && name != fxPath+".Supply" {
			continue
		}
		for _, arg := range n.Node().(*ast.CallExpr).Args {
			t := n.untagged(arg)
			results := []types.Type{t}
			if f, ok := t.Underlying().(*types.Signature); ok && name == fxPath+".Provide" {
				results = nil
				for result := range f.Results().Variables() {
					results = append(results, result.Type())
				}
			}
			if slices.ContainsFunc(results, func(t types.Type) bool { return gives(t, typ) }) {
				return a.place(arg.Pos())
			}
		}
	}
	return ""
}

// DecoratesLifecycle returns where the app decorates fx.Lifecycle outside any fx.Module, or "".
// fx allows one decorator there, and lifecycle.Module is one.
func (a *App) DecoratesLifecycle() (place string) {
	inModules := map[ast.Node]bool{}
	for n := range each[*ast.CallExpr](a.reached) {
		if n.callee(n.Node()) == fxPath+".Module" {
			for inside := range each[*ast.CallExpr](a.follow(2, n)) {
				inModules[inside.Node()] = true
			}
		}
	}
	for n := range each[*ast.CallExpr](a.reached) {
		if n.callee(n.Node()) != fxPath+".Decorate" || inModules[n.Node()] {
			continue
		}
		for _, arg := range n.Node().(*ast.CallExpr).Args {
			if f, ok := n.untagged(arg).Underlying().(*types.Signature); ok && f.Results().Len() > 0 && gives(f.Results().At(0).Type(), lifecycleType) {
				return a.placeOf(n)
			}
		}
	}
	return ""
}

// untagged returns x's type, and looks through an fx.Annotate that leaves the results alone.
func (n node) untagged(x ast.Expr) types.Type {
	if n.callee(x) == fxPath+".Annotate" {
		args := x.(*ast.CallExpr).Args
		if !slices.ContainsFunc(args, func(x ast.Expr) bool { return n.callee(x) == fxPath+".ResultTags" || n.callee(x) == fxPath+".As" }) {
			x = args[0]
		}
	}
	return n.typeOf(x)
}

// gives reports whether t is typ, or an fx.Out with a plain field of that type.
func gives(t types.Type, typ string) bool {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return "*"+types.Unalias(p.Elem()).String() == typ
	}
	s, ok := t.Underlying().(*types.Struct)
	if !ok {
		return types.Unalias(t).String() == typ
	}
	var out, has bool
	for i := range s.NumFields() {
		tag := reflect.StructTag(s.Tag(i))
		out = out || s.Field(i).Embedded() && s.Field(i).Name() == "Out"
		has = has || tag.Get("name")+tag.Get("group") == "" && gives(s.Field(i).Type(), typ)
	}
	return out && has
}

// Uses reports whether the app's options lead to a function of a package.
func (a *App) Uses(pkg string) bool {
	for n := range each[*ast.CallExpr](a.reached) {
		if strings.HasPrefix(n.callee(n.Node()), pkg+".") {
			return true
		}
	}
	return false
}

// PackageThatCalls returns the directory of a package of the module in which the app calls a function, or "".
func (a *App) PackageThatCalls(function string) (dir string) {
	for n := range each[*ast.CallExpr](a.reached) {
		if call := n.Node().(*ast.CallExpr); n.callee(call) == function && a.inModule(n) {
			dir = n.pkg.Dir
			if v, ok := n.object(call.Args[0]).(*types.Var); ok { // the files are embedded where that is declared
				dir = filepath.Dir(a.fset.Position(v.Pos()).Filename)
			}
		}
	}
	return dir
}
