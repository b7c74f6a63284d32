package edit

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A list is options in the source, between brackets.
type list struct {
	node
	open, close token.Pos
	items       []ast.Expr
	fixed       int  // how many items at the front are not options
	spread      bool // the last item is a slice with ... after it
}

func callList(n node, fixed int) list {
	call := n.Node().(*ast.CallExpr)
	return list{n, call.Lparen, call.Rparen, call.Args, fixed, call.Ellipsis.IsValid()}
}

// home returns the list that a person would add to: the app's own, unless that
// only names another which nothing else uses. It is never inside an fx.Module.
// It reports false if the app has none that can be edited.
func (a *App) home() (list, bool) {
	l := callList(a.call, a.fixed)
	if a.single && a.fixed < len(l.items) {
		var ok bool
		if l, ok = a.listIn(l.find(l.items[a.fixed]), 10); !ok {
			return l, false
		}
	}
	for range 10 { // a function may return its own result
		if len(l.items) != l.fixed+1 {
			break
		}
		inner, ok := a.listIn(l.find(l.items[l.fixed]), 10)
		if !ok {
			break
		}
		l = inner
	}
	return l, a.owns(l.node)
}

// listIn returns the list that n is sure to hold.
func (a *App) listIn(n node, depth int) (list, bool) {
	x := ast.Unparen(n.Node().(ast.Expr))
	n = n.find(x)
	if depth == 0 || !a.owns(n) {
		return list{}, false
	}
	var (
		next node
		ok   bool
	)
	switch x := x.(type) {
	case *ast.CompositeLit:
		keyed := slices.ContainsFunc(x.Elts, func(x ast.Expr) bool { _, ok := x.(*ast.KeyValueExpr); return ok })
		_, slice := n.pkg.TypesInfo.TypeOf(x).Underlying().(*types.Slice)
		return list{node: n, open: x.Lbrace, close: x.Rbrace, items: x.Elts}, slice && !keyed
	case *ast.CallExpr:
		switch n.callee(x) {
		case fxPath + ".Options":
			return callList(n, 0), true
		case "append":
			next, ok = n.find(x.Args[0]), true
		default:
			next, ok = a.result(n.object(x.Fun))
		}
	default:
		next, ok = a.first(n.object(x))
	}
	if !ok {
		return list{}, false
	}
	return a.listIn(next, depth-1)
}

// result returns what a function returns, if it has one caller and one return.
func (a *App) result(obj types.Object) (result node, ok bool) {
	if _, isFunc := obj.(*types.Func); !isFunc || len(a.uses[obj]) != 1 || len(a.values[obj]) != 1 {
		return node{}, false
	}
	body, returns := a.values[obj][0], 0
	ast.Inspect(body.Node(), func(x ast.Node) bool {
		if ret, isReturn := x.(*ast.ReturnStmt); isReturn {
			if returns++; len(ret.Results) == 1 {
				result, ok = body.find(ret.Results[0]), true
			}
		}
		_, literal := x.(*ast.FuncLit)
		return !literal
	})
	return result, ok && returns == 1
}

// first returns the value that a variable is declared with, if it is only
// appended to afterwards, and used once.
func (a *App) first(obj types.Object) (node, bool) {
	v, ok := obj.(*types.Var)
	values := a.values[obj]
	if !ok || v.Kind() != types.LocalVar && v.Kind() != types.PackageVar || len(values) == 0 {
		return node{}, false
	}
	for _, later := range values[1:] {
		if later.callee(later.Node()) != "append" || later.object(later.Node().(*ast.CallExpr).Args[0]) != obj {
			return node{}, false
		}
	}
	// Each append names it twice. So does a first value that is not the declaration's.
	return values[0], len(a.uses[obj]) == 2*(len(values)-1)+1
}

// top is the file that n is in.
func (n node) top() node {
	for at := range n.Enclosing((*ast.File)(nil)) {
		return n.at(at)
	}
	return n
}

func (n node) file() *ast.File { return n.top().Node().(*ast.File) }
