package httpserver

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

// routes is what the server serves. Between the mux and a router of the app's, the
// choice waits for the start, when every route has been added.
type routes struct {
	chosen http.Handler
	mux    *http.ServeMux
	names  []string     // the types of the app's routers
	router http.Handler // if there is just one
	onMux  bool         // chosen is the mux
	name   string       // of a named server
	table  table        // the routes of a router that does not set a request's Pattern
}

func findRoutes(p params) (*routes, error) {
	if p.Handler != nil {
		return &routes{chosen: p.Handler, mux: p.Mux, name: p.name}, nil
	}
	r := &routes{chosen: p.Mux, onMux: true, mux: p.Mux, name: p.name}
	var build func() (any, error)
	for typ, builder := range routersOf(p.Container, p.name) {
		r.names, build = append(r.names, typ.String()), builder
	}
	slices.Sort(r.names)
	if len(r.names) != 1 {
		return r, nil
	}
	router, err := build()
	r.router, _ = router.(http.Handler) // gin.IRouter has no ServeHTTP, though the value behind it has
	return r, err
}

func routersOf(c *lifecycle.Container, name string) map[reflect.Type]func() (any, error) {
	all := c.ProvidedAs(name)
	maps.DeleteFunc(all, func(typ reflect.Type, _ func() (any, error)) bool {
		return typ == reflect.TypeFor[*http.ServeMux]() || !isRouter(typ)
	})
	return all
}

// isRouter tells a router from the handler of a single route, by a method that adds routes.
func isRouter(typ reflect.Type) bool {
	// The names are constants, or the linker would have to keep every method of every type.
	handle, hasHandle := typ.MethodByName("Handle")
	_, hasFunc := typ.MethodByName("HandleFunc")
	_, hasGET := typ.MethodByName("GET")
	if !typ.Implements(reflect.TypeFor[http.Handler]()) {
		return typ.Kind() == reflect.Interface && hasHandle && hasGET
	}
	return hasFunc || hasGET || hasHandle && takesPattern(handle.Type)
}

func takesPattern(method reflect.Type) bool {
	return slices.Contains(slices.Collect(method.Ins()), reflect.TypeFor[string]())
}

func (r *routes) handler() http.Handler {
	if len(r.names) == 0 {
		return r.chosen
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.chosen.ServeHTTP(w, req) })
}

// choose never serves both: the app may mean a router for another port, or have put a login before it.
func (r *routes) choose() error {
	const cure = "provide the one to serve as an http.Handler"
	switch {
	case len(r.names) == 0 && r.name != "" && r.onMux && reflect.ValueOf(r.mux).Elem().IsZero():
		return fmt.Errorf(`the server %s has no routes; add them to the *http.ServeMux tagged name:%[1]q, or provide a router with that tag`, r.name)
	case len(r.names) == 0:
	case !reflect.ValueOf(r.mux).Elem().IsZero():
		if !hasSubtree(r.mux) {
			return fmt.Errorf(`the *http.ServeMux has routes, so the app's %s would not be served; mount it, as in mux.Handle("/", router), or %s`,
				strings.Join(r.names, " and "), cure)
		}
	case len(r.names) > 1:
		return fmt.Errorf("the app provides several routers (%s); %s", strings.Join(r.names, ", "), cure)
	case r.router == nil:
		return fmt.Errorf("the app's %s cannot serve requests; %s", r.names[0], cure)
	default:
		r.chosen, r.onMux = r.router, false
	}
	return nil
}

// hasSubtree reports whether mux may have a pattern such as "/api/", under which a router can be
// mounted. Nothing public lists its patterns.
func hasSubtree(mux *http.ServeMux) bool {
	index := reflect.ValueOf(mux).Elem().FieldByName("index")
	return index.Kind() != reflect.Struct || index.FieldByName("multis").Kind() != reflect.Slice || index.FieldByName("multis").Len() > 0
}
