package edit

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/source/library"
)

const (
	lifecycleType = fxPath + ".Lifecycle"
	hookType      = fxPath + ".Hook"
)

// A Hook is a place where the app adds a plain fx.Hook.
type Hook struct {
	Name, Place string
	// Stage is the name of a lifecycle.Stage, such as "Server", if Evidence shows so. That reads on from "it".
	Stage, Evidence string
	// Doubt says why the hook should not be given that stage unasked. It reads on from "but".
	Doubt string
	// Assigned reports whether the app has given it a stage.
	Assigned bool
	// Endless marks a server that the hook never shuts down, and Blocks one that its OnStart waits for.
	Endless, Blocks bool

	site  node        // the call of Append, or of fx.Annotate
	owner *types.Func // a function that is sure to be running when it is added, or nil
	runs  trace
}

// Settled reports whether the hook can be given its stage, and still lacks it.
func (h Hook) Settled() bool { return h.Stage != "" && h.Doubt == "" && !h.Assigned }

// Hooks lists the app's plain hooks as its source shows them.
func (a *App) Hooks() []Hook {
	code := a.widen(a.reached)
	hooks := a.hooksIn(code)
	assigned := a.assigned()
	for i := range hooks {
		h := &hooks[i]
		h.Assigned = h.isStaged() || slices.ContainsFunc(assigned, func(target assignment) bool { return target.covers(h) })
		h.judge()
	}
	for i := range hooks {
		if h := &hooks[i]; h.Settled() {
			h.Doubt = a.doubt(h, hooks)
		}
	}
	a.companions(hooks, code)
	endedApart := slices.ContainsFunc(hooks, func(h Hook) bool { return h.runs.find(endsServing) != nil && h.runs.find(serves) == nil })
	for i := range hooks {
		hooks[i].Endless = hooks[i].Endless && !endedApart
	}
	for i := range hooks { // Registry steps stop first, which is right only if the server gets the wait
		if h := &hooks[i]; h.Stage == "Registry" && !slices.ContainsFunc(hooks, func(h Hook) bool { return h.Stage == "Server" && h.Doubt == "" }) {
			h.Doubt = "no hook is known to be the server that it announces"
		}
	}
	for i := range hooks {
		if h := &hooks[i]; h.Settled() && a.target(h, hooks) == nil && !a.canStageInPlace(h) {
			h.Doubt = `it has no name in the source; "scaffold graph" shows its step's name, which lifecycle.Assign takes`
		}
	}
	slices.SortStableFunc(hooks, func(x, y Hook) int {
		p, q := a.fset.Position(x.site.Node().Pos()), a.fset.Position(y.site.Node().Pos())
		return cmp.Or(strings.Compare(p.Filename, q.Filename), p.Offset-q.Offset)
	})
	return hooks
}

func (c *Code) hooksIn(code []node) (hooks []Hook) {
	for n := range each[*ast.CallExpr](code) {
		h, args := Hook{site: n, Name: n.function(), Place: c.placeOf(n)}, n.Node().(*ast.CallExpr).Args
		var functions []node
		switch n.callee(n.Node()) {
		case "(" + lifecycleType + ").Append":
			functions, h.owner = []node{n.find(args[0])}, n.runningFunction()
		case fxPath + ".Annotate":
			for _, arg := range args {
				if name := n.callee(arg); name == fxPath+".OnStart" || name == fxPath+".OnStop" {
					functions = append(functions, n.find(arg))
				}
			}
			if h.owner, _ = n.object(args[0]).(*types.Func); h.owner != nil {
				h.Name = h.owner.Pkg().Name() + "." + h.owner.Name()
			}
		}
		if functions != nil {
			h.runs = c.trace(functions...)
			hooks = append(hooks, h)
		}
	}
	return hooks
}

// runningFunction returns the declared function that n is in, unless n is in a literal, which may run later.
func (n node) runningFunction() *types.Func {
	for at := range n.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		if decl, ok := at.Node().(*ast.FuncDecl); ok {
			f, _ := n.object(decl.Name).(*types.Func)
			return f
		}
		break
	}
	return nil
}

// receiver returns the lifecycle that the hook is appended to, or nil for an annotation.
func (h *Hook) receiver() ast.Expr {
	if selector, ok := h.site.Node().(*ast.CallExpr).Fun.(*ast.SelectorExpr); ok && selector.Sel.Name == "Append" {
		return selector.X
	}
	return nil
}

func (h *Hook) isStaged() bool {
	return h.receiver() != nil && h.site.callee(h.receiver()) == library.Path("lifecycle.Staged")
}

// An assignment is the target of a lifecycle.Assign.
type assignment struct {
	name string // if it is a string
	runs trace  // otherwise
}

func (a *App) assigned() (all []assignment) {
	for n := range each[*ast.CallExpr](a.reached) {
		if call := n.Node().(*ast.CallExpr); n.callee(call) != library.Path("lifecycle.Assign") {
			continue
		} else if value := n.pkg.TypesInfo.Types[call.Args[0]].Value; value != nil && value.Kind() == constant.String {
			all = append(all, assignment{name: constant.StringVal(value)})
		} else {
			all = append(all, assignment{runs: a.trace(n.find(call.Args[0]))})
		}
	}
	return all
}

func (t assignment) covers(h *Hook) bool {
	if t.name == "" {
		return t.runs.adds(h)
	}
	// A step's name may have a closure's number, or the hook's, after the function.
	function, _, _ := strings.Cut(t.name, "#")
	return function == h.Name || strings.HasPrefix(function, h.Name+".func") || h.owner != nil && function == fullName(h.owner)
}

// adds reports whether running the traced code adds the hook.
func (t trace) adds(h *Hook) bool {
	return slices.ContainsFunc(t.steps, func(s step) bool {
		return h.owner != nil && s.function == h.owner || h.site.pkg == s.pkg && h.receiver() != nil && s.Node() == h.site.Node().(*ast.CallExpr).Fun.(*ast.SelectorExpr).Sel
	})
}

// fullName is a function's name as lifecycle.Assign takes it in a string.
func fullName(f *types.Func) string {
	return strings.NewReplacer("(", "", "*", "", ")", "").Replace(f.FullName())
}
