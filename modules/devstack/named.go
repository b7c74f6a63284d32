package devstack

import (
	"errors"
	"os"

	"github.com/lastcall/lastcall/config"
)

// startNamed starts a backend for each named database, Redis and Kafka in the
// settings of the service in dir, so that it dials none of the configured ones.
func (s *Stack) startNamed(dir string) error {
	source, err := config.Load(dir)
	if err != nil {
		return err
	}
	if err := s.adapt(source); err != nil {
		return err
	}
	for backend, server := range servers {
		if !server.named {
			continue
		}
		var section struct{ Named map[string]any }
		if err := source.Decode(string(backend), &section); err != nil {
			return err
		}
		for name := range section.Named {
			if err := s.start(backend, string(backend)+".named."+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// adapt notes what else in the settings would not work on a developer's machine.
func (s *Stack) adapt(source *config.Source) error {
	var servers struct{ Named map[string]any }
	var remote struct{ Enabled bool }
	if err := errors.Join(source.Decode("http", &servers), source.Decode("nacos.config", &remote)); err != nil {
		return err
	}
	for name := range servers.Named {
		s.listeners = append(s.listeners, "http.named."+name+".addr")
	}
	if remote.Enabled && os.Getenv(Nacos.Variable()) == "" { // the embedded Nacos begins empty
		s.settings["nacos.config.optional"] = "true"
	}
	return nil
}
