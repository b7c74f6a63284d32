package edit

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"time"
)

// methods returns the calls of methods on the *fx.App, by name. known is false if the value
// goes where it cannot be followed.
func (a *App) methods() (calls map[string][]node, known bool) {
	calls, known = map[string][]node{}, true
	seen := map[types.Object]bool{}
	var follow func(n node)
	followUses := func(obj types.Object, uses []node) {
		if !seen[obj] {
			seen[obj], known = true, known && len(uses) > 0
			for _, use := range uses {
				follow(use)
			}
		}
	}
	variable := func(n node, name ast.Expr) {
		if id, ok := name.(*ast.Ident); ok && id.Name == "_" {
			return
		}
		v, ok := n.object(name).(*types.Var)
		if known = known && ok && v.Kind() == types.LocalVar; known {
			followUses(v, a.uses[v])
		}
	}
	follow = func(n node) {
		switch parent := n.Parent().Node().(type) {
		case *ast.ExprStmt:
		case *ast.SelectorExpr:
			calls[parent.Sel.Name] = append(calls[parent.Sel.Name], n.at(n.Parent().Parent()))
		case *ast.AssignStmt:
			if i := slices.Index(parent.Rhs, n.Node().(ast.Expr)); i >= 0 {
				variable(n, parent.Lhs[i])
			}
		case *ast.ValueSpec:
			variable(n, parent.Names[slices.Index(parent.Values, n.Node().(ast.Expr))])
		case *ast.ReturnStmt:
			f := n.runningFunction()
			if known = known && f != nil && len(parent.Results) == 1 && len(a.callsOf(f)) == len(a.uses[f]); known {
				followUses(f, a.callsOf(f))
			}
		default:
			known = false
		}
	}
	follow(a.root())
	return calls, known
}

// Idle says why the app's hooks can never stop, as in "is never started", or is "" if they may.
func (a *App) Idle() string {
	switch calls, known := a.methods(); {
	case !known || calls["Run"] != nil:
		return ""
	case calls["Start"] == nil:
		return NeverStarted
	case calls["Stop"] == nil:
		return "is started, but never stopped"
	}
	return ""
}

// NeverStarted is one answer of [App.Idle].
const NeverStarted = "is never started"

// A Limit is the time that an app gives its start or its stop.
type Limit struct {
	Place string
	// Value is 0 if it is no constant.
	Value time.Duration
	// Overruled marks an fx option that comes before lifecycle.Module, which replaces it.
	Overruled bool
	// InContext marks the limit of the context that Start or Stop is given, which only a run shows.
	// Unlimited says that this has none.
	InContext, Unlimited bool
}

// Limit returns the app's own limit for "Start" or "Stop". Its Place is "" if there is none.
func (a *App) Limit(method string) (l Limit) {
	calls, _ := a.methods()
	for _, n := range calls[method] {
		if call, ok := n.Node().(*ast.CallExpr); ok && len(call.Args) == 1 {
			switch value := a.valueOf(n.find(call.Args[0])); value.callee(value.Node()) {
			case "context.Background", "context.TODO":
				l = Limit{Place: a.placeOf(n), InContext: true, Unlimited: true}
			case "context.WithTimeout":
				if d := a.duration(value.find(value.Node().(*ast.CallExpr).Args[1])); d > 0 {
					return Limit{Place: a.placeOf(value), Value: d, InContext: true}
				}
			}
		}
	}
	for n := range each[*ast.CallExpr](a.reached) {
		if n.callee(n.Node()) == fxPath+"."+method+"Timeout" && (l.Place == "" || l.Overruled) {
			l = Limit{Place: a.placeOf(n), Value: a.duration(n.find(n.Node().(*ast.CallExpr).Args[0])), Overruled: a.comesFirst(n)}
		}
	}
	return l
}

// valueOf looks through a variable that is given one value.
func (a *App) valueOf(n node) node {
	if v, ok := n.object(n.Node().(ast.Expr)).(*types.Var); ok && !v.IsField() && len(a.values[v]) == 1 {
		return a.values[v][0]
	}
	return n
}

// duration returns 0 for anything but a constant.
func (a *App) duration(n node) time.Duration {
	n = a.valueOf(n)
	if value := n.pkg.TypesInfo.Types[n.Node().(ast.Expr)].Value; value != nil {
		d, _ := constant.Int64Val(constant.ToInt(value))
		return time.Duration(d)
	}
	return 0
}

// comesFirst reports whether an option stands before lifecycle.Module, or before
// the options that a wrapper is given.
func (a *App) comesFirst(option node) bool {
	leads := func(item node) (toOption, toOurs bool) {
		code := a.follow(maxDepth, item)
		for n := range each[*ast.Ident](code) {
			switch obj := n.object(n.Node().(*ast.Ident)).(type) {
			case *types.Func:
				toOurs = toOurs || obj.FullName() == first.Package+"."+first.Name
			case *types.Var:
				toOurs = toOurs || slices.Contains(a.params, obj)
			}
			toOption = toOption || n.pkg == option.pkg && option.Contains(n.Cursor)
		}
		return toOption, toOurs
	}
	for _, code := range a.reached {
		for at := range code.Preorder((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil)) {
			passed := false
			for child := range at.Children() {
				x, ok := child.Node().(ast.Expr)
				if !ok || code.typeOf(x).String() != optionType && code.typeOf(x).String() != optionsType {
					continue
				}
				toOption, toOurs := leads(code.at(child))
				if passed && toOurs && !toOption {
					return true
				}
				passed = passed || toOption
			}
		}
	}
	return false
}
