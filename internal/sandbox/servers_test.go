package sandbox

import (
	"os"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/modules/devstack"
)

func TestNamedStoresGetEmbeddedServersOfTheirOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"LASTCALL_CONFIG", "DEVSTACK_REDIS"} {
		t.Setenv(name, "")
	}
	if err := os.WriteFile("lastcall.yaml", []byte("redis:\n  named:\n    sessions:\n      db: 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := readSettings()
	if err != nil {
		t.Fatal(err)
	}
	s, err := startServers([]devstack.Backend{devstack.Redis}, nil, cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	named := s.settings["redis.named.sessions.addrs"]
	if len(s.settings) != 2 || !strings.HasPrefix(named, "127.0.0.1:") || named == s.settings["redis.addrs"] {
		t.Errorf("got %v", s.settings)
	}
}

func TestARealDatabasesPasswordIsNotPrinted(t *testing.T) {
	t.Setenv("DEVSTACK_SQL_DRIVER", "postgres")
	t.Setenv("DEVSTACK_SQL_DSN", "postgres://me:hunter2@127.0.0.1/db")
	s, err := startServers([]devstack.Backend{devstack.SQL}, nil, configured{})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	s.describe(&out)
	if strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), "DEVSTACK_SQL_DSN") {
		t.Errorf("printed:\n%s", &out)
	}
}
