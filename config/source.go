package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Source is an app's settings. Modules read their sections from it while
// the app is built, and it remembers which keys they read.
type Source struct {
	base     string // the path of the first file
	profiles []string
	unfound  []string // the profiles that have no file
	reserved string   // the remote's own section
	planOnly bool     // nothing will start, so credentials and addresses may be missing

	updating sync.Mutex // held by Update, and guards latest
	latest   []layer    // the remote's, as last accepted

	mu          sync.Mutex
	files       []layer
	remote      []layer // as at the start
	env, set    layer
	adjustments []adjustment
	known       []string // every key that Decode has looked for
	sections    []*section
	review      Review
}

// layers returns the weakest first.
func (s *Source) layers() []layer { return slices.Concat(s.files, s.remote, []layer{s.env, s.set}) }

// A section is one call of Decode.
type section struct {
	key      string
	defaults reflect.Value     // a pointer to the struct, as it was before
	settings []Setting         // what the app runs on
	inputs   map[string]string // by key: the fingerprint of the entry behind each
	// publish is nil unless the section is watched. It takes a pointer.
	publish func(reflect.Value) error
}

type adjustment struct {
	*override
	used bool
}

// Decode reads the section at key into the struct that into points to, whose
// fields hold the defaults. A field's key is its yaml tag, or else its name.
// Decode then runs the app's [Adjust] functions and, if the struct has a
// method Validate() error, calls that.
//
// With LASTCALL_PLAN set the app will not start, so Decode keeps what Validate says
// for [Source.Review], and leaves a secret empty if its file cannot be read.
func (s *Source) Decode(key string, into any) error {
	_, err := s.decode(key, into)
	return err
}

func (s *Source) decode(key string, into any) (*section, error) {
	v := reflect.ValueOf(into)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("settings %s: want a pointer to a struct, not %T", key, into)
	}
	read := &section{key: key, defaults: copyOf(v)}
	origins := map[string]*entry{}
	s.mu.Lock()
	err := s.decodeStruct(key, v.Elem(), origins)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	read.inputs = fingerprints(origins)
	unadjusted := describe(key, v.Elem(), origins)
	s.Apply(key, into)
	read.settings = markAdjusted(describe(key, v.Elem(), origins), unadjusted)
	s.mu.Lock()
	s.sections = append(s.sections, read)
	s.mu.Unlock()
	switch err := validate(v); {
	case err == nil:
	case s.planOnly:
		s.keep(key, err, v, read.defaults)
	default: // A mistyped key is a likely reason for a value to be missing.
		return nil, errors.Join(fmt.Errorf("settings %s: %w", key, err), s.typos(key))
	}
	return read, nil
}

func validate(section reflect.Value) error {
	if v, ok := section.Interface().(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}

// Apply runs on target, a pointer, the app's [Adjust] functions for that key
// and type. A module calls it on its library's struct while the app is built.
func (s *Source) Apply(key string, target any) {
	for i := range s.adjustments {
		if a := &s.adjustments[i]; a.key == key && a.target == reflect.TypeOf(target) {
			s.mu.Lock()
			a.used = true
			s.mu.Unlock()
			a.adjust(target)
		}
	}
}

// decodeStruct notes in origins the entry that each key has its value from.
func (s *Source) decodeStruct(prefix string, v reflect.Value, origins map[string]*entry) error {
	var errs []error
	for name, field := range fieldsOf(v) {
		if key := prefix + "." + name; isSection(field.Type()) {
			errs = append(errs, s.decodeStruct(key, field, origins))
			s.reviewTLS(prefix, field)
		} else {
			errs = append(errs, s.decodeField(key, field, origins))
		}
	}
	return errors.Join(errs...)
}

func (s *Source) decodeField(key string, field reflect.Value, origins map[string]*entry) error {
	s.known = append(s.known, key)
	keys := []string{key}
	if field.Type() == reflect.TypeFor[Secret]() {
		keys = append(keys, key+"_file")
	}
	var strongest *entry
	var clash error
	for _, l := range s.layers() {
		found := l.take(keys, field.Kind() == reflect.String)
		if len(found) > 1 {
			clash = fmt.Errorf("setting %s is given twice, as %s and %s; keep one", key, found[1], found[0])
		}
		if len(found) > 0 {
			strongest = found[0]
		}
	}
	if strongest == nil || clash != nil {
		return clash
	}
	origins[key] = strongest
	var err error
	if fold(strongest.key) == fold(key) {
		err = decodeValue(strongest.node, strongest.text, field)
	} else if err = readSecret(strongest.node.Value, field); err != nil && s.planOnly {
		s.review.Unread, err = append(s.review.Unread, key), nil
	}
	if err != nil {
		return fmt.Errorf("setting %s: %w", strongest, err)
	}
	return nil
}

// take marks the entries for keys as used, and returns those that give a
// value. Empty text is a value only for a string, since compose files and
// Helm charts pass it for "not set".
func (l layer) take(keys []string, isString bool) []*entry {
	var found []*entry
	for i, key := range keys {
		for e := l[fold(key)]; e != nil; e = e.twin {
			e.use()
			blank := e.node.Value == "" && (i > 0 || e.text && !isString)
			if !blank && !isNull(e.node) {
				found = append(found, e)
			}
		}
	}
	if len(keys) > 1 && len(found) > 1 { // an empty secret beside its file is a placeholder
		found = slices.DeleteFunc(found, func(e *entry) bool { return e.node.Value == "" })
	}
	return found
}

func readSecret(path string, field reflect.Value) error {
	data, err := readBounded(path)
	field.SetString(strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"))
	return err
}
