package wiring

import (
	"fmt"
	"reflect"
	"sync"

	"go.uber.org/dig"
	"go.uber.org/fx"
)

// App returns the app that shutdowner belongs to, or nil if fx has changed.
func App(shutdowner fx.Shutdowner) *fx.App {
	return reach[fx.App](reflect.ValueOf(shutdowner), "app")
}

// reach returns what an unexported field points to, or nil if that is not a T.
func reach[T any](from reflect.Value, path ...string) (found *T) {
	defer func() { _ = recover() }() // the start reports a version of fx that cannot be read
	if v := Names(unchanged).field(from, reflect.Pointer, path...); v.Type() == reflect.TypeFor[*T]() {
		return (*T)(v.UnsafePointer())
	}
	return nil
}

// Provided returns a function that builds each type that the app provides at its
// root, under the name and in no group. It is empty if fx has changed.
func Provided(shutdowner fx.Shutdowner, name string, onlyBuilt bool) (builders map[reflect.Type]func() (any, error)) {
	defer func() {
		if recover() != nil {
			builders = nil
		}
	}()
	names, container := Names(unchanged), reach[dig.Container](reflect.ValueOf(shutdowner), "app", "container")
	builders = map[reflect.Type]func() (any, error){}
	for key, providers := range names.field(reflect.ValueOf(container), reflect.Map, "scope", "providers").Seq2() {
		if names.text(key, "name") != name || names.text(key, "group") != "" || providers.Len() == 0 {
			continue
		}
		if onlyBuilt && !names.field(providers.Index(0), reflect.Bool, "called").Bool() {
			continue
		}
		boxed := names.boxed(key, "t") // unexported, so reflect will not hand it out as it is
		typ := reflect.NewAt(boxed.Type().Elem(), boxed.UnsafePointer()).Interface().(reflect.Type)
		builders[typ] = func() (value any, err error) {
			params := reflect.StructOf([]reflect.StructField{
				{Name: "In", Type: reflect.TypeFor[dig.In](), Anonymous: true},
				{Name: "Value", Type: typ, Tag: reflect.StructTag(fmt.Sprintf("name:%q", name))},
			})
			take := reflect.MakeFunc(reflect.FuncOf([]reflect.Type{params}, nil, false), func(args []reflect.Value) []reflect.Value {
				value = args[0].Field(1).Interface()
				return nil
			})
			if onlyBuilt { // steps start side by side, and dig is for one goroutine
				invoking.Lock()
				defer invoking.Unlock()
			}
			err = container.Invoke(take.Interface())
			return value, err
		}
	}
	return builders
}

var invoking sync.Mutex
