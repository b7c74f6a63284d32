package add

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/change"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/settings"
)

// A merge is what more modules change in a generated service's files, joined
// with what its owner has changed in them.
type merge struct {
	texts     map[string]*string // nil to remove the file
	conflicts []string           // files whose edits are in the way
}

// isDeployment reports whether a file is of use without the sample's code.
func isDeployment(name string) bool {
	return slices.Contains([]string{"Dockerfile", "compose.yaml", ".gitignore"}, name) || path.Dir(name) == "deploy"
}

// isCode reports whether a file has to change together with the others of its kind.
func isCode(name string) bool {
	return name == settings.File || strings.HasPrefix(name, "internal/") || path.Ext(name) == ".go"
}

func newMerge(set *change.Set, was, now generate.Record) (*merge, error) {
	before, err := generate.Sample(was)
	if err != nil {
		return nil, err
	}
	after, err := generate.Sample(now)
	if err != nil {
		return nil, err
	}
	names := maps.Clone(before)
	maps.Copy(names, after)
	m := &merge{texts: map[string]*string{}}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		base, theirs := change.Plain(before[name]), change.Plain(after[name])
		ours, exists, err := set.Read(name)
		switch {
		case err != nil:
			return nil, err
		case base == theirs || ours == theirs:
		case after[name] == nil && ours == base:
			m.texts[name] = nil
		case before[name] == nil && !exists:
			m.texts[name] = &theirs
		case before[name] != nil && after[name] != nil && exists:
			text, clean := change.Merge(base, ours, theirs)
			if !clean && name == settings.File {
				text, err = settings.Carry(ours, base, theirs)
				clean = err == nil
			}
			if clean {
				m.texts[name] = &text
				continue
			}
			fallthrough
		default:
			m.conflicts = append(m.conflicts, name)
		}
	}
	return m, nil
}

func (m *merge) write(set *change.Set, wanted func(name string) bool) (err error) {
	for name, text := range m.texts {
		switch {
		case err != nil || !wanted(name):
		case text == nil:
			err = set.Remove(name)
		default:
			err = set.Write(name, *text)
		}
	}
	return err
}
