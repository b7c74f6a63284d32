package wiring

import (
	"fmt"
	"reflect"
	"runtime"

	"go.uber.org/fx"
)

// This file reads, and never writes, unexported fields of fx and dig, because
// nothing public says what a constructor takes:
//   - dig.FillProvideInfo is an option of dig's Provide. fx makes those calls
//     itself, and passes on no option of ours.
//   - fxevent.Provided lists only a constructor's results, and goes only to the
//     app's own logger.
//   - fx.DotGraph leaves out decorators and gives all annotated constructors one
//     name, so it would miss real dependencies and invent others.

// A provider is a constructor or a decorator.
type provider struct {
	function *runtime.Func   // the user's function, under any annotations; nil for a decorator
	hooks    []*runtime.Func // the functions of its fx.OnStart and fx.OnStop annotations
	called   *bool           // turns true when the constructor has returned
	takes    []*provider
}

// key identifies a value as dig does, except that a group is known by name alone.
type key struct {
	typ         uintptr
	name, group string
}

func keyOf(typ reflect.Value, name, group string) key {
	if group != "" {
		return key{group: group}
	}
	return key{typ: typ.Pointer(), name: name}
}

// A reader panics at anything that it does not expect.
type reader struct {
	Names
	providers map[uintptr]*provider // by dig's node
	params    map[*provider]reflect.Value
	givers    map[key][]*provider
	pending   map[[2]uintptr][]*provider // constructors in the order provided, by holding and providing scope
}

// readProviders returns the app's constructors, or an error if fx has changed.
func readProviders(shutdowner fx.Shutdowner, names Names) (constructors []*provider, err error) {
	defer func() {
		if p := recover(); p != nil {
			constructors, err = nil, fmt.Errorf("%v", p)
		}
	}()
	r := reader{names, map[uintptr]*provider{}, map[*provider]reflect.Value{}, map[key][]*provider{}, map[[2]uintptr][]*provider{}}
	root := r.field(reflect.ValueOf(shutdowner), reflect.Pointer, "app", "root")
	rootScope := r.field(root, reflect.Pointer, "app", "container", "scope")
	r.readScope(rootScope)
	for p, params := range r.params {
		r.readParam(p, params)
		if p.called != nil {
			constructors = append(constructors, p)
		}
	}
	// fx provides its Lifecycle, Shutdowner and DotGraph before the app's own.
	top := [2]uintptr{rootScope.Pointer(), rootScope.Pointer()}
	r.pending[top] = r.pending[top][3:]
	r.readModule(root, rootScope.Pointer(), rootScope.Pointer())
	return constructors, nil
}

func (r *reader) readScope(scope reflect.Value) {
	for _, node := range r.field(scope, reflect.Slice, "nodes").Seq2() {
		called := r.field(node, reflect.Bool, "called")
		p := &provider{called: (*bool)(called.Addr().UnsafePointer()), function: funcOf(r.boxed(node, "ctor"))}
		r.providers[node.Pointer()], r.params[p] = p, r.field(node, reflect.Struct, "paramList")
		place := [2]uintptr{scope.Pointer(), r.field(node, reflect.Pointer, "origS").Pointer()}
		r.pending[place] = append(r.pending[place], p)
	}
	give := func(k reflect.Value, p *provider) {
		if p == nil {
			panic("a value comes from a constructor that its scope does not list")
		}
		key := keyOf(r.boxed(k, "t"), r.text(k, "name"), r.text(k, "group"))
		r.givers[key] = append(r.givers[key], p)
	}
	for k, nodes := range r.field(scope, reflect.Map, "providers").Seq2() {
		for _, node := range nodes.Seq2() {
			give(k, r.providers[node.Pointer()])
		}
	}
	for k, node := range r.field(scope, reflect.Map, "decorators").Seq2() {
		p := &provider{}
		r.params[p] = r.field(node, reflect.Struct, "params")
		give(k, p)
	}
	for _, child := range r.field(scope, reflect.Slice, "childScopes").Seq2() {
		r.readScope(child)
	}
}

func (r *reader) readParam(p *provider, param reflect.Value) {
	switch param.Type().Name() {
	case "paramList":
		for _, each := range r.field(param, reflect.Slice, "Params").Seq2() {
			r.readParam(p, each.Elem())
		}
	case "paramObject":
		for _, each := range r.field(param, reflect.Slice, "Fields").Seq2() {
			r.readParam(p, r.boxed(each, "Param"))
		}
	case "paramSingle":
		p.takes = append(p.takes, r.givers[keyOf(r.boxed(param, "Type"), r.text(param, "Name"), "")]...)
	case "paramGroupedSlice":
		p.takes = append(p.takes, r.givers[key{group: r.text(param, "Group")}]...)
	default:
		panic(fmt.Sprintf("%s is a new kind of parameter", param.Type()))
	}
}

// readModule finds the functions under annotations, which only fx remembers.
func (r *reader) readModule(module reflect.Value, scope, rootScope uintptr) {
	for _, provide := range r.field(module, reflect.Slice, "provides").Seq2() {
		place := [2]uintptr{rootScope, scope}
		if r.field(provide, reflect.Bool, "Private").Bool() {
			place[0] = scope
		}
		p := r.pending[place][0]
		r.pending[place] = r.pending[place][1:]
		if target := r.boxed(provide, "Target"); target.Type().Name() == "annotated" {
			p.function = funcOf(r.boxed(target, "Target"))
			for _, annotation := range r.field(target, reflect.Slice, "Annotations").Seq2() {
				if annotation.Elem().Type().String() == "*fx.lifecycleHookAnnotation" {
					p.hooks = append(p.hooks, funcOf(r.boxed(annotation, "Target")))
				}
			}
		}
	}
	for _, child := range r.field(module, reflect.Slice, "modules").Seq2() {
		r.readModule(child, r.boxed(child, "scope").Pointer(), rootScope)
	}
}

func funcOf(v reflect.Value) *runtime.Func {
	if v.Kind() != reflect.Func {
		panic(fmt.Sprintf("found a %s in the place of a function", v.Kind()))
	}
	return runtime.FuncForPC(v.Pointer())
}
