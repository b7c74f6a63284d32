package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Change is what an update has done. It holds keys and no values, which may be secrets.
type Change struct {
	// Applied have new values in a [Live].
	Applied []string
	// NeedRestart differ from what the service runs on, and are read only at the start.
	NeedRestart []string
	// Overridden have changed to no effect, since the environment or [Set] gives them.
	Overridden []string
	// Panic is that of a function given to [Live.OnChange], or nil.
	Panic error
}

// Update replaces the documents of the app's [Remote]. If a start would refuse them,
// it returns why and changes nothing. Call it once the start has begun.
func (s *Source) Update(documents []Document) (change Change, _ error) {
	s.updating.Lock()
	defer s.updating.Unlock()
	layers, err := s.layersOf(documents)
	if err = errors.Join(err, s.checkProfiles(documents)); err != nil {
		return change, err
	}
	s.mu.Lock()
	trial := &Source{files: s.files, remote: layers, env: s.env, set: s.set, adjustments: slices.Clone(s.adjustments)}
	sections := slices.Clone(s.sections)
	s.mu.Unlock()

	var revisions []revision
	for _, old := range sections {
		r, reviseErr := trial.revise(old)
		revisions, err = append(revisions, r), errors.Join(err, reviseErr)
	}
	if err != nil {
		return change, err
	}
	if err := trial.typos(""); err != nil {
		return change, err
	}
	change.Overridden, s.latest = trial.overridden(s.latest), layers
	for _, r := range revisions {
		if r.old.publish == nil {
			change.NeedRestart = append(change.NeedRestart, r.keys...)
			continue
		}
		if r.now != nil {
			s.mu.Lock()
			r.old.inputs, r.old.settings = r.now.inputs, r.now.settings
			s.mu.Unlock()
		}
		if len(r.keys) > 0 {
			change.Applied, change.Panic = append(change.Applied, r.keys...), errors.Join(change.Panic, r.old.publish(r.value))
		}
	}
	change.Applied, change.NeedRestart = sortedSet(change.Applied), sortedSet(change.NeedRestart)
	return change, nil
}

func sortedSet(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }

// A revision is a section under the new documents.
type revision struct {
	old, now *section // now is nil if nothing that it reads has changed
	value    reflect.Value
	keys     []string // whose values differ
}

// revise runs the app's own functions only for a section that the documents have changed.
func (s *Source) revise(old *section) (r revision, err error) {
	r = revision{old: old, value: copyOf(old.defaults)}
	origins := map[string]*entry{}
	err = s.decodeStruct(old.key, copyOf(old.defaults).Elem(), origins)
	if maps.Equal(fingerprints(origins), old.inputs) { // an error is then that of a secret's file, and no fault of the update
		return r, nil
	}
	if err != nil {
		return r, err
	}
	if err := unpanicked(func() (err error) { r.now, err = s.decode(old.key, r.value.Interface()); return err }); err != nil {
		return r, err
	}
	for i, setting := range r.now.settings {
		if setting.exact != old.settings[i].exact {
			r.keys = append(r.keys, setting.Key)
		}
	}
	return r, nil
}

// overridden lists the keys that the remote has changed since the earlier layers, and a stronger layer gives.
func (s *Source) overridden(earlier []layer) (keys []string) {
	in := func(layers []layer, key string) string {
		for _, l := range slices.Backward(layers) {
			if e := l[fold(key)]; e != nil {
				return fingerprint(e.node)
			}
		}
		return ""
	}
	for _, key := range s.known {
		if in([]layer{s.env, s.set}, key) != "" && in(earlier, key) != in(s.remote, key) {
			keys = append(keys, key)
		}
	}
	return sortedSet(keys)
}

func fingerprints(origins map[string]*entry) map[string]string {
	all := map[string]string{}
	for key, e := range origins {
		all[key] = e.where + " " + e.key + " " + fingerprint(e.node)
	}
	return all
}

// fingerprint is equal for nodes that say the same. It is "" for an empty value.
func fingerprint(n *yaml.Node) string {
	var text strings.Builder
	var write func(n *yaml.Node, depth int)
	write = func(n *yaml.Node, depth int) {
		if n = resolve(n); depth > maxDepth || text.Len() > maxFileSize { // aliases that loop or multiply, which decoding refuses
			return
		}
		text.WriteString(n.Value)
		for _, child := range n.Content {
			text.WriteByte(1)
			write(child, depth+1)
			text.WriteByte(2)
		}
	}
	write(n, 0)
	return text.String()
}

// unpanicked keeps a function of the app's from ending the process over an update.
func unpanicked(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}
