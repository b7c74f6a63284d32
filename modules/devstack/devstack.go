// Package devstack runs Kafka, Nacos, Redis and SQL stand-ins inside the
// process, so that a service and its tests need nothing installed but Go. The
// real client libraries talk to them over loopback. They are for development:
// they ask for no password and keep nothing once closed. If the service's settings name
// PostgreSQL or MySQL, and that or MariaDB is installed, it gets a private one in the place of SQLite.
//
// The environment swaps any of them for a real server: DEVSTACK_KAFKA,
// DEVSTACK_NACOS and DEVSTACK_REDIS hold addresses, and DEVSTACK_SQL_DRIVER
// with DEVSTACK_SQL_DSN names a database.
//
// Importing the package registers the "sqlite" driver with database/sql.
package devstack

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack/internal/database"
)

// Backend is a kind of server that a service depends on.
type Backend string

// The backends that a Stack can hold.
const (
	Kafka Backend = "kafka"
	Nacos Backend = "nacos"
	Redis Backend = "redis"
	SQL   Backend = "sql"
	// ZooKeeper has no stand-in, and needs DEVSTACK_ZOOKEEPER.
	ZooKeeper Backend = "zookeeper"
	// Named is a backend of its own for each entry under sql.named, redis.named and
	// kafka.named in the settings file.
	Named Backend = "named"
)

// Stack is a set of running backends. It is safe for concurrent use.
type Stack struct {
	pool      *Pool
	dir       string
	settings  map[string]string
	listeners []string // the settings of named servers' addresses
	standIn   string   // the driver that SQLite stands in for, if any
}

// Start starts the given backends, or all that have a stand-in if none is given,
// on free loopback ports. If one fails, none is left running.
func Start(backends ...Backend) (*Stack, error) { return StartIn(".", backends...) }

// StartIn is Start for a service that runs in dir, where [Named] looks for its settings.
func StartIn(dir string, backends ...Backend) (*Stack, error) {
	pool := NewPool("")
	pool.linked = func(driver string) bool {
		return slices.Contains(sql.Drivers(), map[string]string{"postgres": "pgx", "mysql": "mysql"}[driver])
	}
	s, err := pool.For(dir, orAll(backends)...)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return s, nil
}

func orAll(backends []Backend) []Backend {
	if len(backends) > 0 {
		return backends
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(servers)), func(b Backend) bool { return !b.Embedded() })
}

// ForTest is Start for a test: it fails the test on an error, and closes the
// stack when the test ends. It always starts [Named] too.
func ForTest(t testing.TB, backends ...Backend) *Stack {
	t.Helper()
	s, err := Start(append(slices.Clip(orAll(backends)), Named)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() && s.standIn != "" {
			t.Log(s.Caveat())
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Settings returns the settings that point a service at the stack's backends:
// kafka.brokers, redis.addrs, sql.driver, sql.dsn, and a registry's addrs and
// advertise_ip. The map is the caller's own.
func (s *Stack) Settings() map[string]string { return maps.Clone(s.settings) }

// Caveat says that SQLite stands in for the service's own database, and what follows from that. It is "" otherwise.
func (s *Stack) Caveat() string {
	if s.standIn == "" {
		return ""
	}
	engine := database.For(s.standIn)
	return fmt.Sprintf("The service runs on SQLite in the place of %s, so SQL that is right for that can fail here, as with \"SQL logic error\". "+
		"Install %s (%s) and it gets a private one, unless DEVSTACK_SQL_DRIVER is sqlite.", s.standIn, engine.Name, engine.Packages)
}

// serviceSettings also keeps the service's own servers on free loopback ports,
// and lets it create its topics on a real Kafka, as the embedded one does for it.
func (s *Stack) serviceSettings() map[string]string {
	settings := s.Settings()
	settings["http.addr"] = "127.0.0.1:0"
	settings["grpc.addr"] = "127.0.0.1:0"
	settings["admin.addr"] = "127.0.0.1:0"
	for _, key := range s.listeners {
		settings[key] = "127.0.0.1:0"
	}
	for key := range s.settings {
		if section, isKafka := strings.CutSuffix(key, ".brokers"); isKafka && os.Getenv(Kafka.Variable()) != "" {
			settings[section+".create_topics"] = "true"
		}
	}
	return settings
}

// Option applies Settings to an app, and sets the addresses of its own
// servers to 127.0.0.1:0. A later config.Set wins over it.
func (s *Stack) Option() fx.Option {
	settings := s.serviceSettings()
	var opts []fx.Option
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		opts = append(opts, config.Set(key, settings[key]))
	}
	return fx.Options(opts...)
}

// Env is Option for a child process: sorted LASTCALL_KEY=value entries.
func (s *Stack) Env() []string {
	var env []string
	for key, value := range s.serviceSettings() {
		env = append(env, config.Variable(key)+"="+value)
	}
	slices.Sort(env)
	return env
}

// Close stops the embedded servers and deletes their data. It leaves real
// servers alone. Later calls return the first one's result.
func (s *Stack) Close() error { return s.pool.Close() }
