package edit

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// companions finds the hooks that must keep their place beside a server: those that take it or may call it,
// and those that signal to its handlers, such as one that ends their streams.
func (a *App) companions(hooks []Hook, code []node) {
	var signals map[types.Object]bool
	for again := true; again; {
		again = false
		served := map[string]bool{}
		for _, h := range hooks {
			if h.Stage == "Server" && h.Doubt == "" || h.Stage == "WithServer" {
				for _, t := range h.gives() {
					served[t] = true
				}
				served[""] = true
			}
		}
		for i := range hooks {
			h := &hooks[i]
			if len(served) == 0 || h.Stage != "" || h.Assigned || h.keepsStore() {
				continue
			}
			if signals == nil {
				signals = a.signalsToHandlers(code)
			}
			switch {
			case slices.ContainsFunc(h.takes(), func(t string) bool { return served[t] }):
				h.Evidence = "takes the server, and keeps its place beside that"
			case h.mentions(signals):
				h.Evidence = "signals to the server's handlers, and keeps its place beside that"
			case slices.ContainsFunc(hooks, func(server Hook) bool { return server.Stage == "Server" && server.Doubt == "" && mayCall(h, &server) }):
				h.Evidence = "may call the server, and keeps its place beside that"
			}
			if h.Evidence != "" {
				h.Stage, again = "WithServer", true
			}
		}
	}
}

func (h *Hook) keepsStore() bool {
	return h.runs.find(closesStore) != nil || h.runs.find(prepares) != nil
}

// signature is that of the function that adds the hook, or nil.
func (h *Hook) signature() *types.Signature {
	if h.owner != nil {
		return h.owner.Signature()
	}
	for at := range h.site.Enclosing((*ast.FuncLit)(nil)) {
		s, _ := h.site.typeOf(at.Node().(*ast.FuncLit)).(*types.Signature)
		return s
	}
	return nil
}

var serverType = regexp.MustCompile(`^\*?(net/http\.Server|google\.golang\.org/grpc\.Server|net\.Listener)$`)

// gives returns the types that stand for a server's hook: what its function returns, and a server that it takes.
func (h *Hook) gives() (names []string) {
	if s := h.signature(); s != nil {
		for v := range s.Results().Variables() {
			if name := v.Type().String(); strings.Contains(name, ".") {
				names = append(names, name)
			}
		}
	}
	return append(names, slices.DeleteFunc(h.takes(), func(name string) bool { return !serverType.MatchString(name) })...)
}

// takes returns the types of its function's parameters, and of the fields of those that are an fx.In.
func (h *Hook) takes() (names []string) {
	s := h.signature()
	if s == nil {
		return nil
	}
	for v := range s.Params().Variables() {
		names = append(names, v.Type().String())
		if in, ok := v.Type().Underlying().(*types.Struct); ok && in.NumFields() > 0 && in.Field(0).Embedded() && in.Field(0).Name() == "In" {
			for field := range in.Fields() {
				names = append(names, field.Type().String())
			}
		}
	}
	return names
}

func (h *Hook) mentions(objects map[types.Object]bool) bool {
	for n := range each[*ast.Ident](h.runs.code) {
		if objects[n.object(n.Node().(*ast.Ident))] {
			return true
		}
	}
	return false
}

var (
	handlerParameter = regexp.MustCompile(`net/http\.ResponseWriter|gin\.Context|echo[^ ,]*\.Context|fiber[^ ,]*\.Ctx|grpc\.\w*Stream|_\w+Server\b`)
	signalType       = regexp.MustCompile(`^(bool|\*?sync/atomic\.Bool|(map\[.*\]|\[\])?(<-)?chan .*|map\[chan .*)$`)
)

// signalsToHandlers returns the flags and channels that the module's handlers read, and never send to.
func (a *App) signalsToHandlers(code []node) map[types.Object]bool {
	var handlers []node
	for _, c := range code {
		for at := range c.Preorder((*ast.BlockStmt)(nil)) {
			var params *ast.FieldList
			switch f := at.Parent().Node().(type) {
			case *ast.FuncDecl:
				params = f.Type.Params
			case *ast.FuncLit:
				params = f.Type.Params
			}
			if params != nil && a.inModule(c) && slices.ContainsFunc(params.List, func(p *ast.Field) bool { return handlerParameter.MatchString(c.typeOf(p.Type).String()) }) {
				handlers = append(handlers, c.at(at))
			}
		}
	}
	signals, fed := map[types.Object]bool{}, map[types.Object]bool{}
	reached := a.trace(handlers...).code
	for n := range each[*ast.SendStmt](reached) {
		fed[n.object(n.Node().(*ast.SendStmt).Chan)] = true
	}
	for n := range each[*ast.Ident](reached) {
		if v, ok := n.object(n.Node().(*ast.Ident)).(*types.Var); ok && a.inModule(n) && v.Pkg() == n.pkg.Types && !fed[v] && signalType.MatchString(v.Type().String()) {
			// One that is only read, such as a setting, signals nothing.
			signals[v] = v.Type().String() != "bool" || len(a.values[v]) > 1
		}
	}
	return signals
}

var (
	route      = regexp.MustCompile(`^([A-Z]+ )?/`)
	probeRoute = regexp.MustCompile(`(?i)health|live|ready|readiness|startup|ping$|metrics|debug/`)
	routerType = regexp.MustCompile(`Handler|Mux|Router|Engine|Echo|fiber.*App`)
)

// servesOnlyProbes reports whether a server's function gives it all its routes, and those are for probes and
// metrics. It then has to answer during a long start, and all through the stop.
func (h *Hook) servesOnlyProbes() (only bool) {
	if slices.ContainsFunc(append(h.takes(), h.gives()...), routerType.MatchString) {
		return false
	}
	for at := range h.site.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		for literal := range at.Preorder((*ast.BasicLit)(nil)) {
			value := h.site.pkg.TypesInfo.Types[literal.Node().(ast.Expr)].Value
			if value == nil || value.Kind() != constant.String || !route.MatchString(constant.StringVal(value)) {
				continue
			}
			if !probeRoute.MatchString(constant.StringVal(value)) {
				return false
			}
			only = true
		}
		// A call that is handed the router may add further routes.
		for call := range at.Preorder((*ast.CallExpr)(nil)) {
			x := call.Node().(*ast.CallExpr)
			if !serves.MatchString(h.site.callee(x)) && slices.ContainsFunc(x.Args, func(arg ast.Expr) bool {
				return strings.Contains(h.site.typeOf(arg).String(), "Mux") || strings.Contains(h.site.typeOf(arg).String(), "Engine")
			}) {
				return false
			}
		}
		break
	}
	return only
}
