package wiring

import (
	"fmt"
	"reflect"
)

// Names gives the name under which to look for a field of fx or dig. Tests
// change one, to stand in for a release that has renamed it.
type Names func(field string) string

func unchanged(field string) string { return field }

// field follows a path of fields, through pointers and interfaces. It panics
// unless it ends at a value of the given kind: reflect itself would let a
// missing field pass as the string "<invalid Value>".
func (n Names) field(v reflect.Value, kind reflect.Kind, path ...string) reflect.Value {
	for _, name := range path {
		for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
			v = v.Elem()
		}
		owner := v.Type()
		v = v.FieldByName(n(name))
		if !v.IsValid() {
			panic(fmt.Sprintf("%s has no field %s", owner, name))
		}
	}
	if v.Kind() != kind {
		panic(fmt.Sprintf("the field %s is a %s, not a %s", path[len(path)-1], v.Kind(), kind))
	}
	return v
}

func (n Names) text(v reflect.Value, name string) string {
	return n.field(v, reflect.String, name).String()
}

// boxed returns the value that a field of an interface type holds.
func (n Names) boxed(v reflect.Value, name string) reflect.Value {
	return n.field(v, reflect.Interface, name).Elem()
}
