package edit

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/source/library"
)

// A Hook is a function that adds plain fx.Hooks.
type Hook struct {
	Name, Place string
	// Target is what to give lifecycle.Assign for it.
	Target string
	// Stage is "Server" or "Consumer" if Evidence, a function that it leads to, suggests so.
	Stage, Evidence string
	// Assigned reports whether the app has given it a stage.
	Assigned bool
}

var signs = []struct {
	stage string
	call  *regexp.Regexp
}{
	{"Server", regexp.MustCompile(`net/http(\.Server\))?\.(ListenAnd)?Serve|grpc\.Server\)\.Serve|gin\.Engine\)\.Run|` +
		`echo.*\.Echo\)\.Start|fiber.*\.App\)\.Listen|fasthttp\.Server\)\.(ListenAnd)?Serve`)},
	{"Consumer", regexp.MustCompile(`sarama\.Consumer\w*\)\.Consume|kafka.*\.(Reader|Consumer)\)\.(Fetch|Read|Poll)|kgo\.Client\)\.Poll|` +
		`amqp.*\.Channel\)\.Consume|nats.*\)\.(Queue)?Subscribe|cron.*\)\.Start|asynq\.Server\)\.(Start|Run)`)},
}

// Hooks lists the app's plain hooks as its source shows them.
func (a *App) Hooks() (hooks []Hook) {
	assigned := map[any]bool{}
	for n := range each[*ast.CallExpr](a.reached) {
		if call := n.Node().(*ast.CallExpr); n.callee(call) == library.Module+"/lifecycle.Assign" {
			name, _ := strconv.Unquote(types.ExprString(call.Args[0]))
			assigned[name], assigned[n.object(call.Args[0])] = true, true
		}
	}
	for n := range each[*ast.CallExpr](a.reached) {
		switch n.callee(n.Node()) {
		case "(" + fxPath + ".Lifecycle).Append", fxPath + ".OnStart", fxPath + ".OnStop":
		default:
			continue
		}
		h := Hook{Name: n.function(), Place: a.place(n.Node().Pos()), Target: `"ITS STEP"`}
		if f := n.owner(); f != nil {
			h.Name = f.Pkg().Name() + "." + f.Name()
			h.Target = h.Name
			if f.Pkg() == a.call.pkg.Types {
				h.Target = f.Name()
			} else if !f.Exported() || a.importsNamesake(f.Pkg()) {
				h.Target = strconv.Quote(h.Name)
			}
			h.Assigned = assigned[f] || assigned[h.Name]
		}
		h.Stage, h.Evidence = a.suggest(n)
		if i := slices.IndexFunc(hooks, func(other Hook) bool { return other.Name == h.Name && other.Target[0] != '"' }); i < 0 {
			hooks = append(hooks, h)
		} else if hooks[i].Stage == "" {
			hooks[i].Stage, hooks[i].Evidence = h.Stage, h.Evidence
		}
	}
	slices.SortFunc(hooks, func(a, b Hook) int { return strings.Compare(a.Place, b.Place) })
	return hooks
}

// importsNamesake reports whether the name of pkg means another package beside fx.New.
func (a *App) importsNamesake(pkg *types.Package) bool {
	return slices.ContainsFunc(a.call.pkg.Types.Imports(), func(other *types.Package) bool {
		return other.Name() == pkg.Name() && other.Path() != pkg.Path()
	})
}

// owner returns the plain function that appends a hook, or that is annotated with it.
func (n node) owner() *types.Func {
	var obj types.Object
	if parent := n.Parent().Node(); n.callee(parent) == fxPath+".Annotate" {
		obj = n.object(parent.(*ast.CallExpr).Args[0])
	} else if decl := n.declaration(); decl != nil {
		obj = n.object(decl.Name)
		for at := range n.Enclosing((*ast.CallExpr)(nil)) {
			if name := n.callee(at.Node()); name == fxPath+".Provide" || name == fxPath+".Invoke" {
				return nil // a function literal
			}
		}
	}
	if f, ok := obj.(*types.Func); ok && f.Signature().Recv() == nil {
		return f
	}
	return nil
}

func (a *App) suggest(hook node) (stage, evidence string) {
	const depth = 3
	for n := range each[*ast.Ident](a.follow(depth, hook)) {
		f, ok := n.object(n.Node().(*ast.Ident)).(*types.Func)
		for _, sign := range signs {
			if ok && sign.call.MatchString(f.FullName()) {
				return sign.stage, f.Pkg().Name() + "'s " + f.Name()
			}
		}
	}
	return "", ""
}
