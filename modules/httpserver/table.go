package httpserver

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// A table holds the routes of gin, echo or chi, the most specific first. Those routers keep
// the route that a request took to themselves, but each lists its routes.
type table []tableRoute

type tableRoute struct {
	method, path string // an empty method is any
	segments     []string
}

// learn is called at the start, when every route has been added.
func (r *routes) learn() {
	router := r.chosen
	if r.router != nil { // it may be mounted on the mux
		router = r.router
	}
	r.table = listRoutes(reflect.ValueOf(router), "")
	slices.SortStableFunc(r.table, func(a, b tableRoute) int {
		return slices.CompareFunc(a.segments, b.segments, func(a, b string) int { return cmp.Compare(kindOf(a), kindOf(b)) })
	})
}

// listRoutes reads the result of a method Routes: structs with a Method and a Path, or for chi a Pattern and SubRoutes.
func listRoutes(router reflect.Value, prefix string) (all table) {
	list := router.MethodByName("Routes") // a constant, or the linker would have to keep every method of every type
	if !list.IsValid() || list.Type().NumIn() != 0 || list.Type().NumOut() != 1 || list.Type().Out(0).Kind() != reflect.Slice {
		return nil
	}
	for _, route := range list.Call(nil)[0].Seq2() {
		if route = reflect.Indirect(route); route.Kind() != reflect.Struct {
			return nil
		}
		text := func(field string) string {
			if v := route.FieldByName(field); v.Kind() == reflect.String {
				return v.String()
			}
			return ""
		}
		path := prefix + text("Path") + text("Pattern")
		if sub := route.FieldByName("SubRoutes"); sub.Kind() == reflect.Interface && !sub.IsNil() {
			all = append(all, listRoutes(sub.Elem(), strings.TrimSuffix(path, "/*"))...)
		} else {
			all = append(all, tableRoute{text("Method"), path, strings.Split(strings.Trim(path, "/"), "/")})
		}
	}
	return all
}

type segmentKind int

const (
	literal segmentKind = iota
	parameter
	rest
)

func kindOf(segment string) segmentKind {
	switch {
	case strings.Contains(segment, "*") && !strings.Contains(segment, "{"):
		return rest
	case strings.ContainsAny(segment, ":{"):
		return parameter
	}
	return literal
}

func (t tableRoute) matches(method, path string) bool {
	if t.method != "" && t.method != method {
		return false
	}
	more := true
	for _, want := range t.segments {
		kind := kindOf(want)
		if kind == rest {
			return true
		}
		got, after, found := strings.Cut(path, "/")
		if !more || kind == literal && got != want {
			return false
		}
		path, more = after, found
	}
	return !more
}

// of returns the route that a request has taken, or "". path is the one that it came with.
func (r *routes) of(req *http.Request, path string) string {
	pattern := req.Pattern
	if pattern == "" || strings.HasSuffix(pattern, "/") { // no mux has seen this request, or a router may be mounted there
		trimmed := strings.Trim(path, "/")
		for _, route := range r.table {
			if route.matches(req.Method, trimmed) {
				return route.path
			}
		}
	}
	if pattern == "" { // middleware may have given the mux a copy
		_, pattern = r.mux.Handler(req)
	}
	if i := strings.IndexByte(pattern, '/'); i >= 0 && req.Method != http.MethodConnect { // whose pattern can be its own path
		return pattern[i:]
	}
	return ""
}
