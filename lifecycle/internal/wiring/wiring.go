// Package wiring works out where each hook of an fx app came from, and which
// other hooks belong to what its constructor took.
package wiring

import (
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"go.uber.org/fx"
)

// An Origin is where a hook was appended.
type Origin struct {
	// Functions are the user's functions that led to the hook, innermost
	// first. The last is the constructor, decorator or invoked function.
	Functions []string
	// File and Line are the user's call of Append, or of a module that appends
	// for them, or else the function of an annotation.
	File string
	Line int

	owner   *provider // nil if not known
	invoked bool      // it is known to come from an fx.Invoke, whose result nothing takes
}

// Uncertain reports whether the hook may belong to a constructor or a decorator
// that is not known. It may then have taken any earlier hook, and any later one
// may have taken it.
func (o *Origin) Uncertain() bool { return o.owner == nil && !o.invoked }

// A Tracker follows the hooks of one app. It is not safe for concurrent use.
type Tracker struct {
	origins []*Origin
	groups  map[string]*group // by the constructors' function name
	err     error
}

// A group is the constructors that look alike on a stack: instances of one
// generic function or closure, or all with an fx.OnStart or fx.OnStop
// annotation. The one that appended a hook is the next to return.
type group struct {
	uncalled []*provider
	called   []*bool // of each, side by side, since every hook looks at all
	unowned  []*Origin
}

const (
	annotations = ""   // the group of constructors with hook annotations
	maxGroup    = 2000 // telling them apart takes time that grows with the square
)

// Read begins to track the app that shutdowner belongs to, after fx has
// registered its constructors.
var Read = Reader(unchanged)

// Reader returns a Read that looks for fields under the given names. At its
// first call it checks itself against a known app, and if that fails it trusts
// nothing that it could read.
func Reader(names Names) func(fx.Shutdowner) *Tracker {
	checked := sync.OnceValue(func() error { return check(names) })
	return func(shutdowner fx.Shutdowner) *Tracker {
		if err := checked(); err != nil {
			return &Tracker{err: err}
		}
		return read(shutdowner, names)
	}
}

func read(shutdowner fx.Shutdowner, names Names) *Tracker {
	constructors, err := readProviders(shutdowner, names)
	t := &Tracker{groups: map[string]*group{}, err: err}
	join := func(name string, p *provider) {
		if t.groups[name] == nil {
			t.groups[name] = &group{}
		}
		g := t.groups[name]
		g.uncalled, g.called = append(g.uncalled, p), append(g.called, p.called)
	}
	for _, p := range constructors {
		join(p.function.Name(), p)
		if len(p.hooks) > 0 {
			join(annotations, p)
		}
	}
	return t
}

// Err says why the app's wiring cannot be read. Every origin is then uncertain.
func (t *Tracker) Err() error { return t.err }

// Constructor returns the outermost of the user's functions that are running now, which
// is the constructor or the invoked function, or "".
func Constructor() string {
	return new(Tracker).Record(1).Constructor()
}

// Constructor returns the last of the Functions, or "".
func (o *Origin) Constructor() string {
	if len(o.Functions) == 0 {
		return ""
	}
	return o.Functions[len(o.Functions)-1]
}

// Record notes a hook that is being appended now, skip frames above the
// caller. The result is complete once Resolve has been called.
func (t *Tracker) Record(skip int) *Origin {
	o := &Origin{}
	t.origins = append(t.origins, o)
	var annotation, installed, placed bool
	var pcs [48]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(skip+2, pcs[:])])
	for f, more := frames.Next(); more; f, more = frames.Next() {
		switch {
		case strings.Contains(f.Function, "fx.(*lifecycleHookAnnotation).buildHookInstaller") && o.Functions == nil:
			annotation = true
		case strings.HasSuffix(f.Function, "dig.(*Scope).Invoke") && annotation && !installed:
			installed = true // fx appends an annotation's hook through an Invoke of its own.
		case strings.HasSuffix(f.Function, "dig.(*constructorNode).Call") && annotation:
			t.groups[annotations].expect(o)
			return o
		case strings.HasSuffix(f.Function, "dig.(*constructorNode).Call") && o.Functions != nil:
			t.groups[o.Functions[len(o.Functions)-1]].expect(o)
			return o
		case strings.HasPrefix(f.Function, "go.uber.org/dig.("):
			o.invoked = t.err == nil && strings.HasSuffix(f.Function, "dig.(*Scope).Invoke")
			return o
		case !strings.HasPrefix(f.Function, "reflect.") && !strings.HasPrefix(f.Function, "go.uber.org/fx.") &&
			!strings.HasPrefix(f.Function, "go.uber.org/dig."):
			o.Functions = append(o.Functions, f.Function)
			users := !inModule(f.Function)
			if o.File == "" || users && !placed {
				o.File, o.Line, placed = f.File, f.Line, users
			}
		}
	}
	return o
}

// modules begins the name of every function in Lastcall's modules.
var modules = strings.TrimSuffix(reflect.TypeFor[Origin]().PkgPath(), "lifecycle/internal/wiring") + "modules/"

func inModule(function string) bool {
	return strings.HasPrefix(function, modules) && !strings.Contains(function, "_test.")
}

func (g *group) expect(o *Origin) {
	if g != nil && len(g.uncalled) <= maxGroup {
		g.settle()
		g.unowned = append(g.unowned, o)
	}
}

func (g *group) settle() {
	var returned []*provider
	for i, called := range slices.Backward(g.called) {
		if *called {
			returned = append(returned, g.uncalled[i])
			g.uncalled, g.called = slices.Delete(g.uncalled, i, i+1), slices.Delete(g.called, i, i+1)
		}
	}
	if len(returned) == 1 {
		for i, o := range g.unowned {
			o.owner = returned[0]
			if o.Functions == nil {
				hook := o.owner.hooks[min(i, len(o.owner.hooks)-1)]
				o.Functions = []string{hook.Name(), o.owner.function.Name()}
				if strings.HasSuffix(hook.Name(), "-fm") { // a method value has no source of its own
					hook = o.owner.function
				}
				o.File, o.Line = hook.FileLine(hook.Entry())
			}
		}
	}
	if len(returned) > 0 {
		g.unowned = nil
	}
}

// Resolve returns, for each hook in the order recorded, the set of hooks that
// belong to its constructor or to anything that the constructor took, directly
// or not. The set is nil if the constructor is not known. Sets are shared.
func (t *Tracker) Resolve() []*big.Int {
	for _, g := range t.groups {
		g.settle()
	}
	sets := map[*provider]*big.Int{}
	setOf := func(p *provider) *big.Int {
		if sets[p] == nil {
			sets[p] = new(big.Int)
		}
		return sets[p]
	}
	took := make([]*big.Int, len(t.origins))
	var order []*provider // each after those that it takes, but for cycles
	seen := map[*provider]bool{}
	var visit func(*provider)
	visit = func(p *provider) {
		if !seen[p] {
			seen[p] = true
			for _, q := range p.takes {
				visit(q)
			}
			order = append(order, p)
		}
	}
	for i, o := range t.origins {
		if o.owner != nil {
			took[i] = setOf(o.owner)
			took[i].SetBit(took[i], i, 1)
			visit(o.owner)
		}
	}
	// A decorator takes what it gives, so there are cycles: repeat until settled.
	var union big.Int
	for changed := true; changed; {
		changed = false
		for _, p := range order {
			set := setOf(p)
			for _, q := range p.takes {
				if union.Or(set, setOf(q)).Cmp(set) != 0 {
					set.Set(&union)
					changed = true
				}
			}
		}
	}
	return took
}
