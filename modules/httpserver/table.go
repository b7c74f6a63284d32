package httpserver

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

// A table holds the routes of gin, echo or chi, the most specific first. Those routers keep
// the route that a request took to themselves, but each lists its routes.
type table []tableRoute

type tableRoute struct {
	method, path string // an empty method is any
	segments     []segment
}

// learn is called at the start, when every route has been added. A router may be served as it is, on the mux, or behind middleware.
func (r *routes) learn(c *lifecycle.Container) {
	router := r.chosen
	if found := routersOf(c, r.name); len(found) == 1 {
		for _, build := range found {
			value, _ := build() // it has been built
			router, _ = value.(http.Handler)
		}
	}
	if router != nil {
		r.table = listRoutes(reflect.ValueOf(router), "")
	}
	slices.SortStableFunc(r.table, func(a, b tableRoute) int {
		return slices.CompareFunc(a.segments, b.segments, func(a, b segment) int { return cmp.Compare(a.kind, b.kind) })
	})
	isMounted := func(route tableRoute) bool {
		_, pattern := r.mux.Handler(&http.Request{Method: cmp.Or(route.method, http.MethodGet), URL: &url.URL{Path: route.path}})
		return pattern != ""
	}
	if r.onMux && r.router != nil && len(r.table) > 0 && !slices.ContainsFunc(r.table, isMounted) {
		c.Logger().Warn("the *http.ServeMux is served, and leads to none of the routes of the app's " + r.names[0] + " unless that is mounted under a prefix")
	}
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
			continue
		}
		methods, braces := []reflect.Value{reflect.ValueOf(text("Method"))}, route.FieldByName("Handlers").Kind() == reflect.Map
		if braces {
			methods = route.FieldByName("Handlers").MapKeys()
		}
		for _, method := range methods {
			all = append(all, tableRoute{strings.Trim(method.String(), "*"), path, segmentsOf(path, braces)})
		}
	}
	return all
}

// A segment is the part of a route between two slashes.
type segment struct {
	kind    segmentKind
	text    string         // all of a literal one, and the beginning of any other
	pattern *regexp.Regexp // of a shaped one
}

// The kinds, as a router prefers them.
type segmentKind int

const (
	literal segmentKind = iota
	shaped              // as in {id:[0-9]+} or {name}.json
	parameter
	rest
)

var inBraces = regexp.MustCompile(`\{\w*(?::((?:[^{}]|\{[^{}]*\})*))?\}`)

// segmentsOf reads chi's {id} if braces is set, and else gin's and echo's :id.
func segmentsOf(path string, braces bool) (all []segment) {
	for text := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		beforeStar, _, hasStar := strings.Cut(text, "*")
		beforeColon, _, hasColon := strings.Cut(strings.ReplaceAll(text, `\:`, "\x00"), ":")
		switch places := inBraces.FindAllStringSubmatchIndex(text, -1); {
		case braces && places != nil:
			all = append(all, shape(text, places))
		case hasStar:
			all = append(all, segment{kind: rest, text: beforeStar})
		case hasColon && !braces:
			all = append(all, segment{kind: parameter, text: strings.ReplaceAll(beforeColon, "\x00", ":")})
		default:
			all = append(all, segment{kind: literal, text: strings.ReplaceAll(text, `\:`, ":")})
		}
	}
	return all
}

func shape(text string, places [][]int) segment {
	var expression string
	from := 0
	for _, at := range places {
		own := ".+"
		if at[2] >= 0 {
			own = strings.TrimSuffix(strings.TrimPrefix(text[at[2]:at[3]], "^"), "$")
		}
		expression, from = expression+regexp.QuoteMeta(text[from:at[0]])+"(?:"+own+")", at[1]
	}
	expression += regexp.QuoteMeta(text[from:])
	pattern, err := regexp.Compile("^" + expression + "$")
	if err != nil || expression == "(?:.+)" {
		return segment{kind: parameter}
	}
	return segment{kind: shaped, pattern: pattern}
}

func (t tableRoute) matches(method, path string) bool {
	if t.method != "" && t.method != method {
		return false
	}
	more := true
	for _, want := range t.segments {
		got, after, found := strings.Cut(path, "/")
		switch {
		case want.kind == rest:
			return strings.HasPrefix(got, want.text)
		case !more, !strings.HasPrefix(got, want.text), want.kind == literal && got != want.text, want.kind == shaped && !want.pattern.MatchString(got):
			return false
		}
		path, more = after, found
	}
	return !more
}

// of returns the route that a request has taken, or "". path is the one that it came with.
func (r *routes) of(req *http.Request, path string) string {
	pattern := req.Pattern
	if pattern == "" && !r.onMux || strings.HasSuffix(pattern, "/") { // no mux has seen this request, or a router may be mounted there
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

// list reads the mux's private index, since nothing public lists its patterns. If that changes, it leaves them out.
func (r *routes) list() (all []string) {
	for _, route := range r.table {
		all = append(all, strings.TrimSpace(route.method+" "+route.path))
	}
	defer func() {
		_ = recover()
		all = slices.Compact(slices.Sorted(slices.Values(all)))
	}()
	index := reflect.ValueOf(r.mux).Elem().FieldByName("index")
	lists := []reflect.Value{index.FieldByName("multis")}
	for _, patterns := range index.FieldByName("segments").Seq2() {
		lists = append(lists, patterns)
	}
	for _, patterns := range lists {
		for _, pattern := range patterns.Seq2() {
			all = append(all, pattern.Elem().FieldByName("str").String())
		}
	}
	return all
}
