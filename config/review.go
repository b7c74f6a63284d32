package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// ErrNotSet marks the lack of a value, which a deployment may yet give. Its text
// reads on from a key.
var ErrNotSet = errors.New("is not set")

// A Review is what [Source.Decode] has let pass because only the plan was wanted.
type Review struct {
	// Problems would fail the start. Those that a further value would mend are [ErrNotSet].
	Problems []error
	// Unread are the keys of secrets whose files could not be read.
	Unread []string
	// Unasked names the [Remote] that the start would take further settings from, or is "".
	Unasked string
}

// Review returns what has been let pass so far. It is empty unless LASTCALL_PLAN is set.
func (s *Source) Review() Review {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Review{slices.Clone(s.review.Problems), slices.Clone(s.review.Unread), s.review.Unasked}
}

type notSet struct{ error }

func (notSet) Is(target error) bool { return target == ErrNotSet }

// keep notes a section's problem. It is one of a missing value if the defaults
// have it too, or if it goes once every secret has a value.
func (s *Source) keep(key string, problem error, section, defaults reflect.Value) {
	filled := copyOf(section)
	fillSecrets(filled.Elem())
	same := func(err error) bool { return err != nil && err.Error() == problem.Error() }
	err := fmt.Errorf("settings %s: %w", key, problem)
	if same(validate(defaults)) || !same(validate(filled)) {
		err = notSet{err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.review.Problems = append(s.review.Problems, err)
}

// reviewTLS tries a section's certificates, which its module reads only at the start.
func (s *Source) reviewTLS(key string, field reflect.Value) {
	if !s.planOnly || field.Type() != reflect.TypeFor[TLS]() || !field.CanInterface() {
		return
	}
	if _, err := field.Interface().(TLS).Client(); err != nil {
		s.review.Problems = append(s.review.Problems, fmt.Errorf("%s.%w", key, err))
	}
}

// copyOf takes and returns a pointer.
func copyOf(section reflect.Value) reflect.Value {
	clone := reflect.New(section.Type().Elem())
	clone.Elem().Set(section.Elem())
	return clone
}

func fillSecrets(section reflect.Value) {
	for _, field := range fieldsOf(section) {
		if isSection(field.Type()) {
			fillSecrets(field)
		} else if field.Type() == reflect.TypeFor[Secret]() && field.IsZero() {
			field.SetString(redacted)
		}
	}
}
