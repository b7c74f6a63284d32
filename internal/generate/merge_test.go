package generate

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/change"
)

func TestAMergeKeepsEditsAndNamesThoseInTheWay(t *testing.T) {
	const base, theirs = "a:\n  x: 1\n  y: 1\nb:\n  z: 1\n", "a:\n  x: 2\n  y: 1\nb:\n  z: 1\n  w: 1\n"
	const conflict, untouched = "a conflict", "no change"
	for _, c := range []struct{ name, ours, want string }{
		{"compose.yaml", base, theirs},
		{"compose.yaml", "\ufeff" + strings.ReplaceAll(base, "\n", "\r\n"), theirs},
		{"compose.yaml", theirs, untouched},
		{"compose.yaml", "", untouched}, // its owner has deleted it
		{"compose.yaml", "# mine\nc: 1\n\n" + base, "# mine\nc: 1\n\n" + theirs},
		{"compose.yaml", "a:\n  x: 7\n  y: 1\nb:\n  z: 1\n", conflict},
		{"compose.yaml", "a:\n  x: 1\n  y: 1\nb:\n  w: 7\n  z: 1\n", conflict}, // line by line, w would be there twice
		{"lastcall.yaml", "b:\n    z: 1\na:\n    y: 1\n    x: 1 # mine\n", "b:\n    z: 1\n    w: 1\na:\n    y: 1\n    x: 2 # mine\n"},
		{"lastcall.yaml", "a:\n  x: 7\n  y: 1\nb:\n  z: 1\n", "a:\n  x: 7\n  y: 1\nb:\n  z: 1\n  w: 1\n"},
	} {
		dir := t.TempDir()
		if c.ours != "" {
			if err := (change.Files{c.name: c.ours}).Write(dir); err != nil {
				t.Fatal(err)
			}
		}
		merged, conflicts, err := Merge(change.New(dir), change.Files{c.name: base}, change.Files{c.name: theirs})
		got, changed := merged[c.name]
		if slices.Contains(conflicts, c.name) && !changed {
			got = conflict
		} else if !changed {
			got = untouched
		}
		if err != nil || got != c.want {
			t.Errorf("%s:\n%s\ngot %v:\n%s\nwant:\n%s", c.name, c.ours, err, got, c.want)
		}
	}
}

func TestANewFileDoesNotReplaceOneOfItsOwners(t *testing.T) {
	dir := t.TempDir()
	if err := (change.Files{"Makefile": "mine\n"}).Write(dir); err != nil {
		t.Fatal(err)
	}
	merged, conflicts, err := Merge(change.New(dir), nil, change.Files{"Makefile": "ours\n", "new": "ours\n"})
	if err != nil || len(merged) != 1 || merged["new"] != "ours\n" || !slices.Equal(conflicts, []string{"Makefile"}) {
		t.Errorf("got %v, %v, %v", merged, conflicts, err)
	}
}

// What depends on a module belongs in that module's templates, where it needs no condition.
func TestTheTemplatesHaveFewConditionals(t *testing.T) {
	conditional, n := regexp.MustCompile(`{{-?\s*(if|with|else)\b`), 0
	err := fs.WalkDir(templates, ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := fs.ReadFile(templates, name) // nothing, for a directory
		n += len(conditional.FindAll(text, -1))
		return err
	})
	if t.Logf("%d conditionals", n); err != nil || n == 0 || n >= 60 {
		t.Errorf("got %d, %v; want under 60", n, err)
	}
}
