package change

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Fold keeps the text of a file, or of the files in a directory, out of Print.
func (s *Set) Fold(name string) { s.folded[s.Path(name)] = true }

// Print writes a unified diff. A folded file gets a line, and so does a folded
// directory that comes or goes as a whole.
func (s *Set) Print(w io.Writer) {
	rest := s.Names()
	var lines strings.Builder
	for _, path := range slices.Sorted(maps.Keys(s.folded)) {
		folded, verbs := s.name(path), map[string]bool{}
		inside := func(name string) bool { return name == folded || strings.HasPrefix(name, folded+"/") }
		for path, f := range s.files {
			if inside(s.name(path)) && (f.old != nil || f.now != nil) {
				verbs[f.verb()] = true
			}
		}
		if len(verbs) == 1 && (verbs["added"] || verbs["removed"]) {
			fmt.Fprintf(&lines, "%s: %s\n", folded, slices.Collect(maps.Keys(verbs))[0])
		} else {
			for _, name := range rest {
				if inside(name) {
					fmt.Fprintf(&lines, "%s: %s\n", name, s.files[s.Path(name)].verb())
				}
			}
		}
		rest = slices.DeleteFunc(rest, inside)
	}
	for _, name := range rest {
		f, from, to := s.files[s.Path(name)], "a/"+name, "b/"+name
		if f.old == nil {
			from = os.DevNull
		} else if f.now == nil {
			to = os.DevNull
		}
		fmt.Fprint(w, udiff.Unified(from, to, Plain(f.old), Plain(f.now)))
	}
	fmt.Fprint(w, lines.String())
}

func (f *file) verb() string {
	switch {
	case f.old == nil:
		return "added"
	case f.now == nil:
		return "removed"
	}
	return "changed"
}

// Merge joins two sets of changes to base, and reports whether they were apart.
func Merge(base, ours, theirs string) (merged string, clean bool) {
	edits, clean := udiff.Merge(udiff.Lines(base, ours), udiff.Lines(base, theirs))
	merged, err := udiff.Apply(base, edits)
	return merged, clean && err == nil
}
