package library_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/mod/modfile"

	"github.com/lastcall/lastcall/internal/source/library"
)

func goFile(imports ...string) *fstest.MapFile {
	text := "package p\n"
	for _, dir := range imports {
		text += `import _ "` + library.Module + "/" + dir + "\"\n"
	}
	return &fstest.MapFile{Data: []byte(text)}
}

func TestPickTakesOnlyWhatIsImported(t *testing.T) {
	files, err := library.Pick(fstest.MapFS{
		"modules/unused/u.go":            goFile(),
		"templates/main.go.tmpl":         {},
		"config/config.go":               goFile(),
		"lifecycle/plan.go":              goFile("config"),
		"lifecycle/testdata/app/main.go": goFile("modules/internal/apptest"),
		"modules/a/a.go":                 goFile("modules/internal/used"),
		"modules/a/a_test.go":            goFile("modules/internal/apptest"),
		"modules/internal/used/u.go":     goFile("modules/internal/deep", "config"),
		"modules/internal/deep/d.go":     goFile(),
		"modules/internal/apptest/t.go":  goFile("modules/internal/certs"),
		"modules/internal/certs/c.go":    goFile(),
	}, []string{"fmt", library.Path("lifecycle"), library.Path("modules/a"), library.Path("modules/internal/certs"), library.Path("gone")})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"config/config.go", "lifecycle/plan.go",
		"modules/a/a.go", "modules/internal/deep/d.go", "modules/internal/used/u.go",
	}
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Errorf("copied %v, want %v", got, want)
	}
}

func TestPinRaisesVersionsAndLowersNone(t *testing.T) {
	service, err := modfile.Parse("go.mod", []byte("module s\ngo 1.22\nrequire (\na.io/old v1.0.0\na.io/new v1.9.0\n)\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	err = library.Pin(service, fstest.MapFS{"go.mod": {
		Data: []byte("module l\ngo 1.26.8\nrequire (\na.io/old v1.5.0\na.io/new v1.5.0\na.io/missing v1.5.0\n)\n"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{"go": service.Go.Version}
	for _, r := range service.Require {
		got[r.Mod.Path] = r.Mod.Version
	}
	for path, want := range map[string]string{"go": "1.26.8", "a.io/old": "v1.5.0", "a.io/new": "v1.9.0", "a.io/missing": "v1.5.0"} {
		if got[path] != want {
			t.Errorf("%s is at %q, want %s", path, got[path], want)
		}
	}
}

func TestTheLibraryJoinsTheDirectRequirements(t *testing.T) {
	const text = "module s\ngo 1.26\nrequire (\na.io/a v1.0.0\na.io/b v1.0.0\n)\nrequire (\na.io/c v1.0.0 // indirect\na.io/d v1.0.0 // indirect\n)\n"
	service, err := modfile.Parse("go.mod", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := library.Require(service, fstest.MapFS{"go.mod": {Data: []byte("module l\n")}}, "v0.1.0", ""); err != nil {
		t.Fatal(err)
	}
	got := string(modfile.Format(service.Syntax))
	if direct, _, _ := strings.Cut(got, ")"); !strings.Contains(direct, library.Module+" v0.1.0\n") {
		t.Errorf("it is not in the first block:\n%s", got)
	}
}
