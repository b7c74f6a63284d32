package generate

import (
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// Merge returns the service's files as they are with the changes from before to after.
// It leaves out a file that does not change, one that its owner has deleted, and one whose
// edits are in the way, which it lists in conflicts. It writes nothing.
func Merge(set *change.Set, before, after change.Files) (merged change.Files, conflicts []string, err error) {
	merged = change.Files{}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		base, known := before[name]
		ours, exists, err := set.Read(name)
		switch theirs := after[name]; {
		case err != nil:
			return nil, nil, err
		case theirs == base || theirs == ours || known && !exists:
		case !exists:
			merged[name] = theirs
		default:
			if text, clean := mergeFile(name, base, ours, theirs); clean && known {
				merged[name] = text
			} else {
				conflicts = append(conflicts, name)
			}
		}
	}
	return merged, conflicts, nil
}

// mergeFile merges line by line. Where that fails, the settings are merged key by key.
func mergeFile(name, base, ours, theirs string) (text string, clean bool) {
	text, clean = change.Merge(base, ours, theirs)
	if clean && path.Ext(name) == ".yaml" {
		clean = isYAML(text) // both may have added one key, each in its own place
	}
	if !clean && name == settings.File && base != "" {
		text, err := settings.Carry(ours, base, theirs)
		return text, err == nil
	}
	return text, clean
}

func isYAML(text string) bool {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(any)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
