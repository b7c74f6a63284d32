package devstack

import (
	"strings"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// startNamed starts a backend for each named database, Redis and Kafka in the
// settings file, so that a test dials none of the configured ones.
func (s *Stack) startNamed() error {
	var source *config.Source
	if err := fx.New(fx.NopLogger, config.Module(), fx.Populate(&source)).Err(); err != nil {
		return err
	}
	for _, backend := range []Backend{SQL, Redis, Kafka} {
		var section struct{ Named map[string]any }
		if err := source.Decode(string(backend), &section); err != nil {
			return err
		}
		for name := range section.Named {
			own, err := Start(backend)
			if err != nil {
				return err
			}
			s.closers = append(s.closers, own.Close)
			for key, value := range own.settings {
				s.settings[strings.Replace(key, ".", ".named."+name+".", 1)] = value
			}
		}
	}
	return nil
}
