package app

import (
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/modules/devstack"
)

func TestTheSettingsAreThoseInTheAppsDirectory(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"LASTCALL_CONFIG", "DEVSTACK_REDIS"} {
		t.Setenv(name, "")
	}
	if err := (change.Files{"lastcall.yaml": "shutdown: {report: stop.json}\nredis:\n  named:\n    sessions:\n      db: 1\n"}).Write(dir); err != nil {
		t.Fatal(err)
	}
	s := &Sandbox{App: &App{Dir: dir}, Scratch: t.TempDir(), own: devstack.NewPool("")}
	if err := s.readSettings(); err != nil || s.ReportFile != dir+"/stop.json" {
		t.Errorf("got the report file %q, %v", s.ReportFile, err)
	}
	if err := s.startServers(s.own); err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if got := s.Settings(); len(got) != 1 || !strings.HasPrefix(got["redis.named.sessions.addrs"], "127.0.0.1:") {
		t.Errorf("got %v", got)
	}
}

func TestARealDatabasesPasswordIsNotPrinted(t *testing.T) {
	t.Setenv("DEVSTACK_SQL_DRIVER", "postgres")
	t.Setenv("DEVSTACK_SQL_DSN", "postgres://me:hunter2@127.0.0.1/db")
	stack, err := devstack.Start(devstack.SQL)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	describe(&out, stack.Settings())
	if strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), "DEVSTACK_SQL_DSN") {
		t.Errorf("printed:\n%s", &out)
	}
}
