package edit

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/packages"
)

// A step is a use of a function that some code leads to.
type step struct {
	node
	function *types.Func
	// doubtful says that the way there forks, as at an interface with several implementations.
	doubtful bool
	// direct says that the way there passes no go statement and no function literal.
	direct bool
}

// A trace is what some code may run.
type trace struct {
	steps []step
	code  []node
}

// maxDepth keeps a trace near its beginning: far enough down, everything calls everything.
const maxDepth = 6

// trace follows the functions that some code names, and the values of its variables
// that hold a function or a hook. Unlike follow, it leaves other data alone.
func (c *Code) trace(from ...node) (t trace) {
	type lead struct {
		node
		doubtful, direct bool
	}
	var leads []lead
	for _, n := range from {
		leads = append(leads, lead{n, false, true})
	}
	seen := map[types.Object]bool{}
	for depth := 0; depth < maxDepth; depth++ {
		var next []lead
		for _, l := range leads {
			t.code = append(t.code, l.node)
			for n := range each[*ast.Ident]([]node{l.node}) {
				obj := n.object(n.Node().(*ast.Ident))
				direct := l.direct && n.isDirectIn(l.node, depth == 0)
				if f, ok := obj.(*types.Func); ok {
					t.steps = append(t.steps, step{n, f, l.doubtful, direct})
				}
				if obj == nil || seen[obj] {
					continue
				}
				seen[obj] = true
				targets, forks := c.targets(n, obj)
				for _, target := range targets {
					next = append(next, lead{target, l.doubtful || forks, direct})
				}
			}
		}
		leads = next
	}
	return t
}

// isDirectIn reports whether no go statement or function literal lies between n and outer.
// With inHook, the outermost literal is the hook's own function, and does not count.
func (n node) isDirectIn(outer node, inHook bool) bool {
	literals := 0
	for at := range n.Enclosing((*ast.GoStmt)(nil), (*ast.FuncLit)(nil)) {
		if _, isGo := at.Node().(*ast.GoStmt); outer.Contains(at) && isGo {
			return false
		} else if outer.Contains(at) {
			literals++
		}
	}
	return literals == 0 || literals == 1 && inHook
}

// targets returns the code that a name stands for, and whether that is a choice.
func (c *Code) targets(n node, obj types.Object) (targets []node, forks bool) {
	switch obj := obj.(type) {
	case *types.Func:
		if recv := obj.Signature().Recv(); recv != nil && types.IsInterface(recv.Type()) {
			targets = c.implementations(obj)
			return targets, len(targets) > 1
		}
		return c.values[obj], false
	case *types.Var:
		_, isFunction := obj.Type().Underlying().(*types.Signature)
		if !isFunction && obj.Type().String() != hookType && obj.Type().String() != "[]"+hookType {
			return nil, false
		}
		targets = append(targets, c.values[obj]...)
		if p, ok := n.parameter(obj); ok {
			for _, call := range c.callsOf(p.function) {
				if args := call.Node().(*ast.CallExpr).Args; p.index < len(args) {
					targets = append(targets, call.find(args[p.index]))
				}
			}
		}
		forks = len(targets) > 1 || obj.Type().String() == "[]"+hookType
		for _, use := range c.uses[obj] { // as in hook.OnStart = f
			if _, selected := use.Parent().Node().(*ast.SelectorExpr); selected && !isFunction {
				if assignment, ok := use.Parent().Parent().Node().(*ast.AssignStmt); ok {
					targets = append(targets, use.at(use.Parent().Parent()).find(assignment.Rhs[0]))
				}
			}
		}
	}
	return targets, forks
}

// implementations returns the bodies that a call of an interface's method may run.
// Interfaces from code that was not read, such as io.Closer, lead nowhere.
func (c *Code) implementations(method *types.Func) (bodies []node) {
	want, ok := method.Signature().Recv().Type().Underlying().(*types.Interface)
	if !ok || !slices.ContainsFunc(c.packages, func(p *packages.Package) bool { return p.Types == method.Pkg() }) {
		return nil
	}
	for obj, values := range c.values {
		if f, ok := obj.(*types.Func); ok && f.Name() == method.Name() && f.Signature().Recv() != nil {
			if recv := f.Signature().Recv().Type(); types.Implements(recv, want) || types.Implements(types.NewPointer(recv), want) {
				bodies = append(bodies, values...)
			}
		}
	}
	slices.SortFunc(bodies, func(a, b node) int { return int(a.Node().Pos() - b.Node().Pos()) })
	return bodies
}

// widen adds to some code what its calls of interfaces' methods may lead to.
func (c *Code) widen(code []node) []node {
	seen := map[types.Object]bool{}
	for fresh := code; len(fresh) > 0; {
		var bodies []node
		for n := range each[*ast.Ident](fresh) {
			if f, ok := n.object(n.Node().(*ast.Ident)).(*types.Func); ok && !seen[f] && f.Signature().Recv() != nil && types.IsInterface(f.Signature().Recv().Type()) {
				seen[f], bodies = true, append(bodies, c.implementations(f)...)
			}
		}
		fresh = c.follow(-1, bodies...)
		code = append(slices.Clip(code), fresh...)
	}
	return code
}
