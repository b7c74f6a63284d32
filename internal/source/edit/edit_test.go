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
		tree[f.Name] = save(version(f.Data, '-'))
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
				must(0, app.Insert(set, slices.DeleteFunc(options, app.Has), nil))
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
		got = append(got, fmt.Sprintf("%s %s %t", h.Target, h.Stage, h.Assigned))
	}
	if want := []string{"newStores  true", "newServer Server false", "newCounter  false"}; !slices.Equal(got, want) {
		t.Errorf("got the hooks %q, want %q", got, want)
	}
}
