package devstack

import "github.com/lastcall/lastcall/config"

// startNamed starts a backend for each named database, Redis and Kafka in the
// settings of the service in dir, so that it dials none of the configured ones.
func (s *Stack) startNamed(dir string) error {
	source, err := config.Load(dir)
	if err != nil {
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
