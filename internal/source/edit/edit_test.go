package edit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/gotool"
	"github.com/lastcall/lastcall/test/tier"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// version keeps the unmarked lines of a fixture, and those with the mark.
func version(data []byte, mark byte) string {
	var text string
	for line := range strings.Lines(strings.ReplaceAll(string(data), "LIB", library.Module)) {
		if line[0] == mark {
			text += line[1:]
		} else if line[0] != '+' && line[0] != '-' {
			text += line
		}
	}
	return text
}

// fixture writes a module that has this checkout for its library. save says how its Go files are saved.
func fixture(t *testing.T, name string, save func(string) string) (dir string, files []txtar.File) {
	dir, files, checkout := t.TempDir(), must(txtar.ParseFile("testdata/"+name)).Files, must(filepath.Abs("../../.."))
	mod := strings.Replace(string(must(os.ReadFile("../../../go.mod"))), library.Module, "example.com/app", 1)
	tree := change.Files{
		"go.mod": mod + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", library.Module, checkout),
		"go.sum": string(must(os.ReadFile("../../../go.sum"))),
	}
	for _, f := range files {
		if tree[f.Name] = save(version(f.Data, '-')); f.Name == "kit/go.mod" {
			tree["go.mod"] += "require example.com/kit v0.0.0\nreplace example.com/kit => ./kit\n"
		}
	}
	must(0, tree.Write(dir))
	return dir, files
}

func asItIs(text string) string { return text }

func TestEachShapeGetsTheEditThatAPersonWouldMake(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	onWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, save := range []func(string) string{asItIs, onWindows} {
		dir, files := fixture(t, "shapes.txtar", save)
		set := change.New(dir)
		for _, f := range files {
			if filepath.Base(f.Name) == "main.go" {
				app := must(edit.Find(t.Context(), filepath.Join(dir, filepath.Dir(f.Name)), "", nil))
				options := []edit.Option{{Package: library.Path("lifecycle"), Name: "Module"}, {Package: library.Path("modules/redis"), Name: "Module"}}
				must(0, app.Insert(set, slices.DeleteFunc(options, app.Has), nil, app.Hooks()))
			}
		}
		tool := gotool.Tool{Dir: dir}
		must(0, set.Apply(t.Context(), tool, func() error {
			for _, f := range files {
				if got, want := string(must(os.ReadFile(filepath.Join(dir, f.Name)))), save(version(f.Data, '+')); got != want {
					t.Errorf("%s:\n%q\nwant:\n%q", f.Name, got, want)
				}
			}
			_, err := tool.Run(t.Context(), "vet", "./...")
			return err
		}))
	}
}

func TestSeveralAppsAreListedAndAtChooses(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	dir, _ := fixture(t, "contents.txtar", asItIs)
	for at, want := range map[string]string{
		"":               `found 3 fx apps(?s:.*)--at \S*hooks/main.go:\d+ +\(main.run\)\s+--at \S*two/main.go:10 .*\s+--at \S*two/main.go:15 `,
		"two/main.go":    `found 2 fx apps`,
		"two/main.go:16": `^\S*two/main.go:15$`,
		"two/main.go:19": `no fx app there`,
		"missing.go":     `--at: .*no such file`,
	} {
		app, err := edit.Find(t.Context(), dir, at, nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = app.Place()
		}
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("--at %s: got %s, want %s", at, got, want)
		}
	}
}

func TestWhatAnAppHoldsIsFoundThroughParametersAndModules(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	dir, _ := fixture(t, "contents.txtar", asItIs)
	app := must(edit.Find(t.Context(), filepath.Join(dir, "hooks"), "", nil))
	for name, want := range map[string]bool{"mail": true, "biz": false} {
		if app.Has(edit.Option{Package: library.Path("modules/workerpool"), Name: "Module", Argument: name}) != want {
			t.Errorf("the pool %s: want %t", name, want)
		}
	}
	for typ, want := range map[string]bool{
		"*database/sql.DB": true, "*net/http.Server": true, "*net/http.ServeMux": false, "github.com/redis/go-redis/v9.UniversalClient": false,
	} {
		if (app.Provides(typ) != "") != want {
			t.Errorf("%s: want %t", typ, want)
		}
	}
	var got []string
	for _, h := range app.Hooks() {
		got = append(got, fmt.Sprintf("%s %s %t", h.Name, h.Stage, h.Assigned))
	}
	if want := []string{"main.newStores  true", "main.newServer Server false", "main.newCounter  false"}; !slices.Equal(got, want) {
		t.Errorf("got the hooks %q, want %q", got, want)
	}
}

// In the fixtures, a comment "// want: TEXT" stands on the line of each hook or app.
func TestEachHookGetsTheStageThatItsOwnFunctionShows(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir, files := fixture(t, "stages.txtar", asItIs)
	app := must(edit.Find(t.Context(), dir, "", nil))
	got := map[string]string{}
	for _, h := range app.Hooks() {
		got[strings.TrimPrefix(strings.TrimPrefix(h.Place, dir+"/"), "example.com/")] = strings.TrimSpace(h.Stage + " " + h.Doubt)
	}
	for _, f := range files {
		for i, line := range strings.Split(version(f.Data, '-'), "\n") {
			place := fmt.Sprintf("%s:%d", f.Name, i+1)
			if _, want, marked := strings.Cut(line, "// want:"); marked {
				if stage, found := got[place]; !found || !regexp.MustCompile("^"+strings.TrimSpace(want)+"$").MatchString(stage) {
					t.Errorf("%s: got %q, %t; want %q", place, stage, found, want)
				}
				delete(got, place)
			}
		}
	}
	if strays := app.Strays(); len(got) > 0 || len(strays) != 1 || strays[0].Evidence != "http's ListenAndServeTLS" {
		t.Errorf("got the further hooks %v, and the strays %v", got, strays)
	}
	set := change.New(dir)
	must(0, app.Insert(set, []edit.Option{{Package: library.Path("lifecycle"), Name: "Module"}}, nil, app.Hooks()))
	must(0, set.Apply(t.Context(), gotool.Tool{Dir: dir}, func() error { return nil }))
	for _, f := range files {
		if got, want := string(must(os.ReadFile(filepath.Join(dir, f.Name)))), version(f.Data, '+'); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", f.Name, got, want)
		}
	}
	if again := must(edit.Find(t.Context(), dir, "", nil)).Hooks(); slices.ContainsFunc(again, edit.Hook.Settled) {
		t.Errorf("a second run would give a stage again: %+v", again)
	}
}

func TestHowAnAppIsRunAndWithWhatLimit(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir, _ := fixture(t, "runs.txtar", asItIs)
	tool := gotool.Tool{Dir: dir}
	got := map[string]string{}
	for _, app := range must(edit.Program(t.Context(), tool, dir)) {
		l := app.Limit("Stop")
		got[app.Place()] = fmt.Sprintf("%s|%s %t %t %t", app.Idle(), l.Value, l.Overruled, l.InContext, l.Unlimited)
	}
	text, n := string(must(os.ReadFile(filepath.Join(dir, "main.go")))), 0
	for i, line := range strings.Split(text, "\n") {
		if _, want, marked := strings.Cut(line, "// want: "); marked {
			if n++; got[fmt.Sprintf("%s/main.go:%d", dir, i+1)] != want {
				t.Errorf("line %d: got %v; want %q", i+1, got, want)
			}
		}
	}
	if n != len(got) {
		t.Errorf("got %d apps, want %d: %v", len(got), n, got)
	}
}
