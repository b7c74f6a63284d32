package sandbox

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/modules/devstack"
)

// servers are the backends of one run.
type servers struct {
	settings map[string]string // point the service at them
	stacks   []*devstack.Stack
}

// startServers starts the backends, and one more for each named database, Redis
// and Kafka, so that none of the configured ones is dialled.
func startServers(backends []devstack.Backend, onlyNamed map[devstack.Backend]bool, c configured) (*servers, error) {
	s := &servers{settings: map[string]string{}}
	named := map[devstack.Backend]map[string]any{devstack.SQL: c.sql.Named, devstack.Redis: c.redis.Named, devstack.Kafka: c.kafka.Named}
	for _, backend := range backends {
		var err error
		if !onlyNamed[backend] {
			err = s.start(backend, string(backend))
		}
		for name := range named[backend] {
			err = errors.Join(err, s.start(backend, string(backend)+".named."+name))
		}
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (s *servers) start(backend devstack.Backend, section string) error {
	stack, err := devstack.Start(backend)
	if err != nil {
		return err
	}
	s.stacks = append(s.stacks, stack)
	for key, value := range stack.Settings() {
		s.settings[section+strings.TrimPrefix(key, string(backend))] = value
	}
	return nil
}

func (s *servers) hasSQLite() bool {
	return slices.Contains(slices.Collect(maps.Values(s.settings)), "sqlite")
}

func (s *servers) close() error {
	var err error
	for _, stack := range s.stacks {
		err = errors.Join(err, stack.Close())
	}
	return err
}

// describe lists the servers. A real database's DSN may hold a password, and is left out.
func (s *servers) describe(w io.Writer) {
	if len(s.stacks) == 0 {
		return
	}
	fmt.Fprintln(w, "Embedded servers, for development only; their data is gone when this command ends:")
	for _, b := range []struct{ name, key, swap string }{
		{"kafka", "kafka.brokers", "DEVSTACK_KAFKA"},
		{"nacos", "nacos.addrs", "DEVSTACK_NACOS"},
		{"redis", "redis.addrs", "DEVSTACK_REDIS"},
		{"sql", "sql.dsn", "DEVSTACK_SQL_DSN"},
		{"zookeeper", "zookeeper.addrs", "DEVSTACK_ZOOKEEPER"},
	} {
		where, ok := s.settings[b.key]
		if !ok {
			continue
		}
		if where, _, _ = strings.Cut(where, "?"); os.Getenv(b.swap) != "" {
			where = "not embedded: the server in " + b.swap
		}
		fmt.Fprintf(w, "  %-6s %s\n", b.name, where)
	}
}
