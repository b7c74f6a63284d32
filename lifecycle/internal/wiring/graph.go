package wiring

import (
	"reflect"
	"runtime"

	"go.uber.org/fx"
)

// This file reads, and never writes, unexported fields of fx and dig. Their
// public view, fx.DotGraph, leaves out decorators and gives all annotated
// constructors one name, so it would miss real dependencies and invent others.
// If a release of fx changes these fields, Read fails and the stop falls back
// to construction order.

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
	return key{typ: typ.Elem().Pointer(), name: name}
}

func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
			v = v.Elem()
		}
		v = v.FieldByName(name)
	}
	return v
}

type reader struct {
	providers map[uintptr]*provider // by dig's node
	params    map[*provider]reflect.Value
	givers    map[key][]*provider
	pending   map[[2]uintptr][]*provider // constructors in the order provided, by holding and providing scope
}

// readProviders returns the app's constructors, or nil if fx has changed.
func readProviders(shutdowner fx.Shutdowner) (constructors []*provider) {
	defer func() {
		if recover() != nil {
			constructors = nil
		}
	}()
	r := reader{map[uintptr]*provider{}, map[*provider]reflect.Value{}, map[key][]*provider{}, map[[2]uintptr][]*provider{}}
	root := field(reflect.ValueOf(shutdowner), "app", "root")
	rootScope := field(root, "app", "container", "scope")
	r.readScope(rootScope)
	for p, params := range r.params {
		if r.readParam(p, params); p.called != nil {
			constructors = append(constructors, p)
		}
	}
	// fx provides its Lifecycle, Shutdowner and DotGraph before the app's own.
	top := [2]uintptr{rootScope.Pointer(), rootScope.Pointer()}
	r.pending[top] = r.pending[top][3:]
	r.readModule(root, rootScope.Pointer(), rootScope.Pointer())
	return constructors
}

func (r *reader) readScope(scope reflect.Value) {
	for _, node := range field(scope, "nodes").Seq2() {
		called := field(node, "called")
		called.Bool() // panics here, where it is caught, if it is not what it was
		p := &provider{called: (*bool)(called.Addr().UnsafePointer()), function: funcOf(field(node, "ctor"))}
		r.providers[node.Pointer()], r.params[p] = p, field(node, "paramList")
		place := [2]uintptr{scope.Pointer(), field(node, "origS").Pointer()}
		r.pending[place] = append(r.pending[place], p)
	}
	give := func(k reflect.Value, p *provider) {
		key := keyOf(field(k, "t"), field(k, "name").String(), field(k, "group").String())
		r.givers[key] = append(r.givers[key], p)
	}
	for k, nodes := range field(scope, "providers").Seq2() {
		for _, node := range nodes.Seq2() {
			give(k, r.providers[node.Pointer()])
		}
	}
	for k, node := range field(scope, "decorators").Seq2() {
		p := &provider{}
		r.params[p] = field(node, "params")
		give(k, p)
	}
	for _, child := range field(scope, "childScopes").Seq2() {
		r.readScope(child)
	}
}

func (r *reader) readParam(p *provider, param reflect.Value) {
	if param.Kind() == reflect.Interface {
		param = param.Elem()
	}
	switch param.Type().Name() {
	case "paramList":
		for _, each := range field(param, "Params").Seq2() {
			r.readParam(p, each)
		}
	case "paramObject":
		for _, each := range field(param, "Fields").Seq2() {
			r.readParam(p, field(each, "Param"))
		}
	case "paramSingle":
		p.takes = append(p.takes, r.givers[keyOf(field(param, "Type"), field(param, "Name").String(), "")]...)
	case "paramGroupedSlice":
		p.takes = append(p.takes, r.givers[key{group: field(param, "Group").String()}]...)
	default:
		panic("a new kind of parameter")
	}
}

// readModule finds the functions under annotations, which only fx remembers.
func (r *reader) readModule(module reflect.Value, scope, rootScope uintptr) {
	for _, provide := range field(module, "provides").Seq2() {
		place := [2]uintptr{rootScope, scope}
		if field(provide, "Private").Bool() {
			place[0] = scope
		}
		p := r.pending[place][0]
		r.pending[place] = r.pending[place][1:]
		if target := field(provide, "Target").Elem(); target.Type().Name() == "annotated" {
			p.function = funcOf(field(target, "Target"))
			for _, annotation := range field(target, "Annotations").Seq2() {
				if annotation.Elem().Type().String() == "*fx.lifecycleHookAnnotation" {
					p.hooks = append(p.hooks, funcOf(field(annotation, "Target")))
				}
			}
		}
	}
	for _, child := range field(module, "modules").Seq2() {
		r.readModule(child, field(child, "scope").Elem().Pointer(), rootScope)
	}
}

func funcOf(boxed reflect.Value) *runtime.Func {
	return runtime.FuncForPC(boxed.Elem().Pointer())
}
