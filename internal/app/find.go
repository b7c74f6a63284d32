// Package app finds a user's app, builds it, asks it for its plan, and runs it on
// the embedded servers.
package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// An App is a main package that imports the lifecycle.
type App struct {
	Name string // the last element of its import path
	Dir  string // where it was looked for, as an absolute path
	// Home is where it runs, and where its committed plan and its deployment
	// are: beside the nearest lastcall.yaml, or else where it was looked for.
	Home string

	// Root is the directory of its module.
	Root string

	importPath string
	mainDir    string
	deps       []string // of a development build
	tool       gotool.Tool
}

// A program is a main package, as go list sees it.
type program struct {
	path, dir string
	deps      []string // what it imports, directly or not
	broken    bool     // so its imports are not all known
}

// Find returns the app in dir or, if there is none, the only one below it.
func Find(ctx context.Context, dir string) (*App, error) {
	tool, root, err := gotool.In(ctx, dir)
	if err != nil {
		return nil, err
	}
	abs := tool.Dir
	programs, err := listPrograms(ctx, tool)
	if err != nil {
		return nil, err
	}
	p, err := choose(programs, dir, abs)
	if err != nil {
		return nil, err
	}
	app := &App{Name: generate.NameOf(p.path), Dir: abs, Home: abs, Root: root, importPath: p.path, mainDir: p.dir, deps: p.deps, tool: tool}
	for d := p.dir; len(d) >= len(root) && d != filepath.Dir(d); d = filepath.Dir(d) {
		if isFile(filepath.Join(d, settings.File)) {
			app.Home = d
			break
		}
	}
	return app, nil
}

// Source returns the fx apps in the program's source that have the lifecycle.
func (a *App) Source(ctx context.Context) ([]*edit.App, error) {
	tool := a.tool
	tool.Dir = a.mainDir
	return edit.Program(ctx, tool, a.Root)
}

// Main returns the directory of the main package within its module.
func (a *App) Main() string {
	dir, _ := filepath.Rel(a.Root, a.mainDir) // both are absolute
	return filepath.ToSlash(dir)
}

// Modules returns those that the app imports, so the answer holds however it has been edited.
func (a *App) Modules() catalog.Modules {
	return catalog.All.Where(func(m *catalog.Module) bool { return slices.Contains(a.deps, library.Path(m.Package)) })
}

// Imports reports whether the app imports a package whose path ends in the given elements.
func (a *App) Imports(suffix string) bool {
	return slices.ContainsFunc(a.deps, func(pkg string) bool { return strings.HasSuffix(pkg, "/"+suffix) })
}

func listPrograms(ctx context.Context, tool gotool.Tool) ([]program, error) {
	const format = `{{if eq .Name "main"}}{{.ImportPath}}{{"\t"}}{{.Incomplete}}{{"\t"}}{{join .Deps " "}}{{"\t"}}{{.Dir}}{{end}}`
	out, err := tool.Run(ctx, "list", "-e", "-buildvcs=false", "-tags="+DevTag, "-f", format, "./...")
	var programs []program
	for line := range strings.Lines(string(out)) {
		if f := strings.SplitN(strings.TrimRight(line, "\r\n"), "\t", 4); len(f) == 4 {
			programs = append(programs, program{path: f[0], broken: f[1] == "true", deps: strings.Fields(f[2]), dir: f[3]})
		}
	}
	return programs, err
}

func choose(programs []program, dir, abs string) (program, error) {
	if len(programs) == 0 {
		return program{}, fmt.Errorf("there is no main package in or below %s", dir)
	}
	apps := slices.DeleteFunc(slices.Clone(programs), func(p program) bool { return !slices.Contains(p.deps, library.Path("lifecycle")) })
	if len(apps) == 0 { // the compiler will say what is wrong with these
		apps = slices.DeleteFunc(programs, func(p program) bool { return !p.broken })
	}
	var choices strings.Builder
	for _, p := range apps {
		if p.dir == abs || len(apps) == 1 {
			return p, nil
		}
		fmt.Fprintf(&choices, "\n  %s", filepath.Join(dir, strings.TrimPrefix(p.dir, abs)))
	}
	if len(apps) == 0 {
		return program{}, fmt.Errorf("the code in %s does not use Lastcall: no program there imports %s/lifecycle", dir, library.Module)
	}
	return program{}, fmt.Errorf("there are %d apps below %s; give the directory of one:%s", len(apps), dir, &choices)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Sources returns the directories of the modules on this machine that the app is built from, the files that it embeds, and the patterns that name those.
func (a *App) Sources(ctx context.Context) (modules, embedded, patterns []string, _ error) {
	const format = `{{with .Module}}{{if or .Main (and .Replace (not .Replace.Version))}}m {{.Dir}}{{"\n"}}` +
		`{{range $.EmbedFiles}}e {{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range $.EmbedPatterns}}p {{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}{{end}}`
	out, err := a.tool.Run(ctx, "list", "-e", "-deps", "-buildvcs=false", "-tags="+DevTag, "-f", format, a.importPath)
	for line := range strings.Lines(string(out)) {
		switch kind, path, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " "); kind {
		case "m":
			modules = append(modules, filepath.Clean(path))
		case "e":
			embedded = append(embedded, filepath.Clean(path))
		case "p":
			patterns = append(patterns, filepath.Clean(path))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(modules))), embedded, patterns, err
}
