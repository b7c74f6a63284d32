package dev

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/modules/devstack"
)

func TestTheConfiguredPortIsKeptButMovedToLoopback(t *testing.T) {
	// Another process may take the port between the two binds, but not every time.
	for range 10 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		addrs, err := freeAddrs(map[string]string{"http.addr": "0.0.0.0:" + port})
		if err == nil && addrs["http.addr"] == "127.0.0.1:"+port {
			return
		}
	}
	t.Error("a free port was never kept")
}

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
	s, err := startServers([]devstack.Backend{devstack.Redis}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close() //nolint:errcheck // devstack's own tests cover it
	named := s.settings["redis.named.sessions.addrs"]
	if len(s.settings) != 2 || !strings.HasPrefix(named, "127.0.0.1:") || named == s.settings["redis.addrs"] {
		t.Errorf("got %v", s.settings)
	}
}

func TestARealDatabasesPasswordIsNotPrinted(t *testing.T) {
	t.Setenv("DEVSTACK_SQL_DRIVER", "postgres")
	t.Setenv("DEVSTACK_SQL_DSN", "postgres://me:hunter2@127.0.0.1/db")
	s, err := startServers([]devstack.Backend{devstack.SQL}, configured{})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	s.describe(&out)
	if strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), "DEVSTACK_SQL_DSN") {
		t.Errorf("printed:\n%s", &out)
	}
}
