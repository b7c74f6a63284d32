package edit

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
)

// judge finds the hook's stage. A hook that serves and consumes is a server, which stops the later.
func (h *Hook) judge() {
	for _, kind := range []struct {
		stage string
		sign  sign
	}{{"Server", serves}, {"Server", endsServing}, {"Consumer", consumes}, {"Registry", announces}, {"Consumer", endsConsuming}} {
		found := h.runs.find(kind.sign)
		if found == nil {
			continue
		}
		h.Stage, h.Evidence = kind.stage, "runs "+found.String()
		if kind.sign == serves && h.servesOnlyProbes() {
			h.Stage, h.Evidence = "Monitor", h.Evidence+" for probes only"
		}
		if found.doubtful {
			h.Doubt = "only through a function or an interface that stands for others too"
		} else if kind.sign == endsConsuming {
			h.Doubt = "it only closes a consumer, which other parts may read from"
		}
		h.Endless = kind.sign == serves && h.runs.find(endsServing) == nil
		h.Blocks = kind.sign == serves && found.direct && !found.doubtful
		return
	}
}

// doubt returns what the hook's stage would put in a wrong order, or "".
func (a *App) doubt(h *Hook, all []Hook) string {
	others := slices.DeleteFunc(slices.Clone(all), func(other Hook) bool { return other.site == h.site })
	closed := h.runs.find(closesStore)
	if closed == nil && a.names(sends) {
		closed = h.runs.find(closesBroker)
	}
	if closed != nil && (len(others) > 0 || h.Stage != "Server") {
		return fmt.Sprintf("it also calls %s (%s), which other parts may still need; give that a hook of its own", closed, a.placeOf(closed.node))
	}
	if prepared := h.runs.find(prepares); prepared != nil && slices.ContainsFunc(others, func(other Hook) bool { return other.Stage != h.Stage }) {
		return fmt.Sprintf("it also calls %s (%s), which other hooks may need done first; give that a hook of its own", prepared, a.placeOf(prepared.node))
	}
	for _, other := range others {
		if h.Stage == "Server" && other.Stage == "" && other.keepsStore() && mayCall(&other, h) {
			return fmt.Sprintf("the hook at %s may call it, and would then start before it and stop after it; if so, give that call a hook of its own", other.Place)
		}
	}
	return ""
}

// names reports whether the app's code names a function with the sign.
func (a *App) names(s sign) bool {
	for obj := range a.uses {
		if f, ok := obj.(*types.Func); ok && s.MatchString(f.FullName()) {
			return true
		}
	}
	return false
}

var (
	loopback    = regexp.MustCompile(`localhost|127\.0\.0\.1|\[::1\]`)
	addressName = regexp.MustCompile(`(?i)(addr|address|port|url)$`)
)

// mayCall reports whether a hook makes a call to this host, or to an address that the server's function names too.
func mayCall(h, server *Hook) bool {
	request := h.runs.find(requests) != nil
	if !request && h.runs.find(dials) == nil {
		return false
	}
	around := server.runs.code
	for at := range server.site.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		around = append(slices.Clip(around), server.site.at(at))
		break
	}
	addresses := map[types.Object]bool{}
	for n := range each[*ast.Ident](around) {
		name := n.Node().(*ast.Ident)
		addresses[n.object(name)] = addressName.MatchString(name.Name)
	}
	for _, code := range h.runs.code {
		for at := range code.Preorder((*ast.Ident)(nil), (*ast.BasicLit)(nil)) {
			x := at.Node().(ast.Expr)
			if value := code.pkg.TypesInfo.Types[x].Value; request && value != nil && value.Kind() == constant.String && loopback.MatchString(constant.StringVal(value)) {
				return true
			}
			if obj := code.object(x); obj != nil && addresses[obj] {
				return true
			}
		}
	}
	return false
}

// target returns the function by which lifecycle.Assign can give the hook its stage and
// no other hook a wrong one, or nil.
func (a *App) target(h *Hook, all []Hook) *types.Func {
	if h.owner == nil {
		return nil
	}
	runs := a.trace(a.values[h.owner]...)
	for _, other := range all {
		if (other.owner == h.owner || runs.adds(&other)) && (other.Stage != h.Stage || other.Doubt != "") {
			return nil
		}
	}
	return h.owner
}

// canStageInPlace reports whether the hook's own line can be given lifecycle.Staged.
func (a *App) canStageInPlace(h *Hook) bool {
	return a.owns(h.site) && h.receiver() != nil && h.site.typeOf(h.receiver()).String() == lifecycleType
}

// A Stray is a server or a consumer that no hook is seen to run.
type Stray struct{ Place, Evidence string }

// Strays looks in the module's code that the app's options and the function around the app lead to.
func (a *App) Strays() (strays []Stray) {
	code := a.reached
	for at := range a.call.Enclosing((*ast.FuncDecl)(nil)) {
		code = append(slices.Clip(code), a.follow(-1, a.call.at(at))...)
	}
	code = a.widen(code)
	hooked, ended := map[ast.Node]bool{}, map[*types.Package]bool{}
	for _, h := range a.hooksIn(code) {
		for _, s := range h.runs.steps {
			hooked[s.Node()] = true
		}
		if end := h.runs.find(endsServing); end != nil && h.runs.find(serves) == nil { // it ends one that began elsewhere
			ended[end.function.Pkg()] = true
		}
	}
	for n := range each[*ast.Ident](code) {
		f, ok := n.object(n.Node().(*ast.Ident)).(*types.Func)
		if ok && a.inModule(n) && !hooked[n.Node()] && !ended[f.Pkg()] && (serves.MatchString(f.FullName()) || consumes.MatchString(f.FullName())) {
			strays = append(strays, Stray{a.placeOf(n), (&step{function: f}).String()})
		}
	}
	return strays
}
