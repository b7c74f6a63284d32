package edit

import (
	"go/ast"
	"go/types"
	"slices"
)

const (
	optionType  = fxPath + ".Option"
	optionsType = "[]" + optionType
)

// apps returns the module's calls that build an app, and the calls of fx.New in
// libraries that the module reaches without one.
func (c *Code) apps() (apps []*App) {
	for obj := range c.uses {
		if f, ok := obj.(*types.Func); ok && f.FullName() == fxPath+".New" {
			for _, call := range c.callsOf(f) {
				apps = append(apps, c.outermost(&App{Code: c, call: call})...)
			}
		}
	}
	var live map[ast.Node]bool
	return slices.DeleteFunc(apps, func(a *App) bool {
		if a.call.pkg.Module.Main { // another module of the workspace is looked at by itself
			return !c.inModule(a.call)
		}
		if live == nil {
			live = c.liveCalls()
		}
		return !live[a.call.Node()] || slices.ContainsFunc(apps, func(other *App) bool { return c.inModule(other.call) && other.root() == a.root() })
	})
}

// root is the call of fx.New itself.
func (a *App) root() node { return append(slices.Clip(a.inner), a.call)[0] }

// liveCalls returns the calls that the module's own code leads to.
func (c *Code) liveCalls() map[ast.Node]bool {
	var own []node
	for _, values := range c.values {
		own = append(own, slices.DeleteFunc(slices.Clone(values), func(n node) bool { return !c.inModule(n) })...)
	}
	live := map[ast.Node]bool{}
	for n := range each[*ast.CallExpr](c.follow(-1, own...)) {
		live[n.Node()] = true
	}
	return live
}

func (c *Code) callsOf(f *types.Func) (calls []node) {
	for _, use := range c.uses[f] {
		for at := range use.Enclosing((*ast.CallExpr)(nil)) {
			if use.object(at.Node().(*ast.CallExpr).Fun) == f {
				calls = append(calls, use.at(at))
			}
			break
		}
	}
	return calls
}

// outermost returns a, unless its options come from a function's parameter. It then gives way to
// that function's calls. In the module, that takes the variadic parameter of the function around
// it. A library may also keep the options in a field meanwhile, or take them as one argument.
func (c *Code) outermost(a *App) (apps []*App) {
	for _, p := range c.feeding(a.call, !c.inModule(a.call)) {
		f, params := p.function, p.function.Signature().Params()
		variadic := f.Signature().Variadic() && p.index == params.Len()-1
		if slices.Contains(a.params, params.At(p.index)) || c.inModule(a.call) && !variadic {
			continue
		}
		for _, call := range c.callsOf(f) {
			apps = append(apps, c.outermost(&App{
				Code: c, call: call, fixed: p.index, single: !variadic,
				inner: append(slices.Clip(a.inner), a.call), params: append(slices.Clip(a.params), params.At(p.index)),
			})...)
		}
	}
	if len(apps) == 0 {
		return []*App{a}
	}
	return apps
}

type parameter struct {
	function *types.Func
	index    int
}

// feeding returns the parameters whose options go into a call, outside any fx.Module.
// With far, they may get there through variables and fields.
func (c *Code) feeding(call node, far bool) (found []parameter) {
	seen := map[types.Object]bool{}
	var look func(n node, x ast.Expr)
	look = func(n node, x ast.Expr) {
		if t := n.typeOf(x).String(); t != optionType && t != optionsType {
			return
		}
		var parts []ast.Expr
		switch name := n.callee(x); {
		case name == fxPath+".Options" || name == "append" || name == "slices.Concat" || name == "slices.Clone":
			parts = x.(*ast.CallExpr).Args
		case far:
			if literal, ok := x.(*ast.CompositeLit); ok {
				parts = literal.Elts
			}
		}
		for _, part := range parts {
			look(n, part)
		}
		v, ok := n.object(x).(*types.Var)
		if !ok || seen[v] {
			return
		}
		seen[v] = true
		if p, ok := n.parameter(v); ok {
			found = append(found, p)
		}
		for _, value := range c.values[v] {
			if far {
				look(value, value.Node().(ast.Expr))
			}
		}
	}
	for _, arg := range call.Node().(*ast.CallExpr).Args {
		look(call, arg)
	}
	return found
}

// parameter finds v among those of the declared function that n is in.
func (n node) parameter(v *types.Var) (p parameter, ok bool) {
	if decl := n.declaration(); decl != nil {
		if p.function, ok = n.object(decl.Name).(*types.Func); ok {
			p.index = slices.Index(slices.Collect(p.function.Signature().Params().Variables()), v)
		}
	}
	return p, ok && p.index >= 0
}
