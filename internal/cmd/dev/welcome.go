package dev

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/lastcall/lastcall/internal/generate"
)

// welcome says what to try. It is one write, so that no log line lands inside it.
func (s *service) welcome(r *replica) {
	s.unannounced = false
	var tries strings.Builder
	for _, step := range slices.Sorted(maps.Keys(r.routes)) {
		if f := s.fronts[addrKey(step)]; f != nil && len(r.routes[step]) > 0 {
			fmt.Fprint(&tries, "\n  ", curl(f.Addr(), choose(r.routes[step], drillRequests(s.app.Dir))))
		}
	}
	for _, m := range r.box.Modules() {
		if f := s.fronts[m.Section+".addr"]; f != nil && m.Port.Try != "" {
			fmt.Fprintf(&tries, "\n  "+m.Port.Try, f.Addr())
		} else if f != nil && len(r.routes[m.Section]) == 0 {
			fmt.Fprintf(&tries, "\n  http://%s has no routes that can be listed; \"scaffold add route NAME\" writes one", f.Addr())
		}
	}
	text := "\nRunning. Ctrl-C stops it and shows the timeline."
	if s.watcher != nil {
		text = "\nRunning. A save reloads it, and Ctrl-C stops it and shows the timeline."
	}
	if tries.Len() > 0 {
		text += " Try:\n" + tries.String()
	}
	fmt.Fprint(s.out, text+"\n\n")
}

type request struct{ Method, Path, Body string }

// drillRequests returns those of the drill file, which have bodies that the service takes.
func drillRequests(dir string) []request {
	var file struct{ HTTP struct{ Requests []request } }
	data, _ := os.ReadFile(filepath.Join(dir, generate.DrillFile))
	_ = yaml.Unmarshal(data, &file) // the drill reports a bad one
	return file.HTTP.Requests
}

var wildcard = regexp.MustCompile(`\{\$\}|\*\w*$|\{[^/]*\}|:\w+`)

// choose prefers a route that the drill knows, then one that reads, then one that needs no id.
func choose(routes []string, known []request) request {
	var all []request
	for _, route := range routes {
		before, path, _ := strings.Cut(route, "/")
		method, _, hasMethod := strings.Cut(before, " ")
		if !hasMethod {
			method = ""
		}
		for _, r := range known {
			if r.Method = strings.ToUpper(cmp.Or(r.Method, http.MethodGet)); r.Path == "/"+path && (method == "" || method == r.Method) {
				r.Body = strings.ReplaceAll(r.Body, "${id}", "1")
				return r
			}
		}
		all = append(all, request{Method: cmp.Or(method, http.MethodGet), Path: "/" + path})
	}
	rank := func(r request) (n int) {
		for _, drawback := range []bool{r.Method != http.MethodGet, r.Method != http.MethodGet, wildcard.MatchString(r.Path)} {
			if drawback {
				n++
			}
		}
		return n
	}
	r := slices.MinFunc(all, func(a, b request) int { return rank(a) - rank(b) })
	r.Path = wildcard.ReplaceAllString(strings.TrimSuffix(r.Path, "{$}"), "1")
	return r
}

func curl(addr string, r request) string {
	line := "curl " + quote("http://"+addr+r.Path)
	if r.Body != "" {
		line += " -d " + quote(r.Body)
	}
	if implied := r.Method == http.MethodGet && r.Body == "" || r.Method == http.MethodPost && r.Body != ""; !implied {
		line += " -X " + quote(r.Method)
	}
	return line
}

// quote makes one word for a shell.
func quote(text string) string {
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash) // it fails only for a NUL
	return quoted
}
