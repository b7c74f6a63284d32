package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// optionalSections may be present in an app that does not read them, so that
// a test or a second program can share the service's settings.
var optionalSections = []string{"admin", "app", "client", "dubbo", "grpc", "http", "job", "kafka", "log", "migrate", "nacos", "once", "outbox", "pool", "redis", "sql", "telemetry", "zookeeper"}

// Check reports the settings that nothing has decoded, and the calls of
// [Adjust] that nothing has applied. The lifecycle calls it before the start.
func (s *Source) Check() error {
	errs := []error{s.typos("")}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.adjustments {
		if !a.used {
			errs = append(errs, fmt.Errorf("config.Adjust: no module in this app uses a %s under the key %q", a.target.Elem(), a.key))
		}
	}
	return errors.Join(errs...)
}

// typos reports unknown keys: all of them, or, while other sections may still
// be decoded, only those that resemble a key in section.
func (s *Source) typos(section string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var problems []string
	for _, l := range s.layers() {
		for _, e := range l {
			for ; e != nil; e = e.twin {
				if e.used || len(e.children) > 0 || s.tolerates(e) {
					continue
				}
				near := s.nearest(e.key)
				switch {
				case section != "" && !strings.HasPrefix(near, section+"."):
				case near == "" && e.inline && e.node.Value == "" && e.node.Kind == yaml.ScalarNode: // it may be part of a password that lacks its quotes
					problems = append(problems, fmt.Sprintf("unknown setting with no value (%s); a value with a comma or a colon needs quotes", e.where))
				default:
					problems = append(problems, fmt.Sprintf("unknown setting %s; %s", e, s.advice(e, near)))
				}
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	slices.Sort(problems)
	const shown = 20
	if more := len(problems) - shown; more > 0 {
		problems = append(problems[:shown], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(problems, "\n"))
}

func sectionOf(key string) string {
	if i := strings.IndexAny(key, "._"); i >= 0 {
		key = key[:i]
	}
	return strings.ToLower(key)
}

// keysUnder lists the known keys that start with prefix.
func (s *Source) keysUnder(prefix string) []string {
	var keys []string
	for _, key := range s.known {
		if strings.HasPrefix(fold(key), fold(prefix)) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Source) tolerates(e *entry) bool {
	section := sectionOf(e.key)
	if slices.Contains(optionalSections, section) && len(s.keysUnder(section)) == 0 {
		return true
	}
	// A section whose keys are all commented out.
	empty := isNull(e.node) || e.node.Kind == yaml.MappingNode
	return empty && slices.ContainsFunc(s.keysUnder(e.key), func(key string) bool {
		return key[min(len(e.key), len(key)-1)] == '.'
	})
}

// nearest returns the known key that key was most likely meant to be, if any.
func (s *Source) nearest(key string) string {
	key = fold(key)
	best, limit := "", min(3, len(key)/3)+1
	for _, known := range s.known {
		if len(key) > len(known)+limit {
			continue
		}
		if d := levenshtein.ComputeDistance(key, fold(known)); d < limit {
			best, limit = known, d
		}
	}
	return best
}

func (s *Source) advice(e *entry, near string) string {
	if near != "" {
		return "did you mean " + e.spell(near) + "?"
	}
	for prefix := e.key; ; {
		if keys := s.keysUnder(prefix); len(keys) > 0 {
			for i, key := range keys {
				keys[i] = e.spell(key)
			}
			return "the settings there are " + strings.Join(keys, ", ")
		}
		i := strings.LastIndexAny(prefix, "._")
		if i <= 0 {
			return "a service's own settings belong under " + e.spell("app")
		}
		prefix = prefix[:i]
	}
}
