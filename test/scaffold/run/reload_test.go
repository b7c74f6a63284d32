//go:build unix

package run_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/sys/process"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

func dev(t *testing.T, dir, args string, env ...string) *shell.Session {
	cmd := shell.WithEnv(shell.Command(dir, shell.Scaffold, strings.Fields("dev "+args)...), "LASTCALL_HTTP_ADDR=:0", "LASTCALL_ADMIN_ADDR=:0")
	return shell.Start(t, shell.WithEnv(cmd, env...))
}

// save makes an edit, and waits for dev to say once more what it is expected to.
func save(s *shell.Session, want string, edit func()) {
	s.T.Helper()
	before := strings.Count(s.Output(), want)
	edit()
	s.Until(want, func() bool { return strings.Count(s.Output(), want) > before })
}

// load posts from callers that never retry, and keep their connections or not. stop returns how many requests were answered.
func load(t *testing.T, url string) (stop func() int64) {
	var sent atomic.Int64
	var done atomic.Bool
	var callers sync.WaitGroup
	for i := range 4 {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
		callers.Go(func() {
			for ; !done.Load(); time.Sleep(time.Duration(10*(i+1)) * time.Millisecond) {
				resp, err := client.Post(fmt.Sprint(url, "?id=", sent.Add(1)), "", nil)
				if err != nil {
					t.Error(err)
					return
				}
				body, err := io.ReadAll(resp.Body)
				if resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK {
					t.Errorf("%s: %s, %v", resp.Status, body, err)
					return
				}
			}
		})
	}
	stop = func() int64 {
		done.Store(true)
		callers.Wait()
		return sent.Load()
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestTenSavesUnderLoadFailNoRequestAndRepeatNoMessage(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir, tmp := shell.NewService(t, "--blank", "--with", "http,kafka,sql"), "TMPDIR="+t.TempDir()
	shell.Write(t, dir, "reloaded.go", shell.Read(t, "testdata/reloaded.go"))
	shell.Run(t, dir, "add migration done", 0)
	shell.ReplaceIn(t, dir, "main.go", "lifecycle.Module(),", "lifecycle.Module(), reloaded,")
	s := dev(t, dir, "--keep", tmp)
	base := s.Expect(`curl (http://127.0.0.1:\d+)/done`)
	shell.Match(t, shell.Call("GET", base+"/done", ""), "no such table")
	const migration = "internal/migrations/00001_done.sql"
	save(s, "Reloaded", func() { shell.Write(t, dir, migration, "-- +goose Up\nCREATE TABLE done (id TEXT);\n") })

	stop := load(t, base+"/work")
	for i := 1; i <= 10; i++ {
		now := fmt.Sprint("v", i)
		if i == 4 {
			save(s, "The old process serves on", func() { shell.ReplaceIn(t, dir, "reloaded.go", `const version = "v3"`, `const version = v4`) })
			shell.Match(t, s.Output(), `reloaded.go:\d+:\d+: undefined: v4`)
			continue
		}
		text := regexp.MustCompile(`const version = .*`).ReplaceAllString(shell.Read(t, dir, "reloaded.go"), `const version = "`+now+`"`)
		save(s, "Reloaded", func() { shell.Write(t, dir, "reloaded.go", text) })
		shell.Match(t, shell.Call("POST", base+"/work?id="+now, ""), "^200 "+now+"$")
	}
	save(s, "The old process serves on", func() { shell.ReplaceIn(t, dir, "lastcall.yaml", "level: info", "level: loud") })
	save(s, "is not applied again", func() {
		shell.ReplaceIn(t, dir, "lastcall.yaml", "level: loud", "level: info")
		shell.ReplaceIn(t, dir, migration, "TEXT", "TEXT NOT NULL")
	})
	total := stop() + 9 + 1

	follower := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "topic", "follow", "work"), tmp))
	shell.Succeed(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "topic", "send", "work", "by\nhand", "--key", "k"), tmp))
	follower.Expect(`key=k\t"by\\nhand"`)
	want := regexp.MustCompile(fmt.Sprintf(`^200 \d+ %d `, total))
	s.Until("every message", func() bool { return want.MatchString(shell.Call("GET", base+"/done", "")) })
	shell.Match(t, dev(t, dir, "--keep").Exit(1), "another scaffold dev is using")
	s.CtrlC()
	if out := s.Exit(0); strings.Contains(out, "did not stop cleanly") {
		t.Error(out)
	}
	shell.Match(t, follower.Exit(1), "brokers have gone")

	shell.ReplaceIn(t, dir, migration, "TEXT NOT NULL", "TEXT")
	again := dev(t, dir, "--keep")
	again.Expect("is not applied again")
	base = again.Expect(`curl (http://127.0.0.1:\d+)/done`)
	shell.Call("POST", base+"/work?id=last", "")
	total++
	again.Until("the last message", func() bool {
		return strings.Contains(shell.Call("GET", base+"/done", ""), fmt.Sprintf(" %d <nil>", total))
	})
	shell.Match(t, shell.Call("GET", base+"/done", ""), fmt.Sprintf("^200 %[1]d %[1]d ", total))
	t.Log(total, "messages")
}

func TestASaveEndsAHungStartAndMovesThePort(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--blank", "--with", "http")
	shell.Write(t, dir, "hang.go", "package main\n")
	s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "dev"), "LASTCALL_ADMIN_ADDR=:0"))
	s.Expect("Running")
	save(s, "still starting", func() {
		shell.Write(t, dir, "hang.go", "package main\n\nimport \"time\"\n\nfunc init() { time.Sleep(time.Hour) }\n")
	})
	free, err := process.ListenLow()
	shell.Must(t, err)
	shell.Must(t, free.Close())
	save(s, "Running", func() {
		shell.ReplaceIn(t, dir, "lastcall.yaml", `":8080"`, free.Addr().String())
		shell.Write(t, dir, "hang.go", "package main\n")
	})
	shell.Match(t, shell.Call("GET", "http://"+free.Addr().String(), ""), "^404")
	shell.Run(t, dir, "add redis", 0)
	s.Expect("redis-cli -u")
	s.CtrlC()
	s.Exit(0)
}

// twoServices follows the section of that name in docs/dev.md.
func twoServices(t *testing.T) (root string) {
	root = t.TempDir()
	for _, args := range []string{
		"new billing --blank --with http,nacos --runtime " + shell.Checkout, "new shop --blank --with http,nacos --runtime " + shell.Checkout,
		"add route invoices --dir billing", "add client:billing --dir shop",
	} {
		shell.Run(t, root, args, 0)
	}
	shell.Write(t, root, "shop/checkout.go", shell.Read(t, "testdata/checkout.go"))
	shell.ReplaceIn(t, root, "shop/main.go", "nacos.Module(),", "nacos.Module(),\ncheckout,")
	return root
}

func TestTwoServicesFindEachOtherThroughAReload(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := twoServices(t)
	s := dev(t, root, "shop billing")
	url := s.Expect(`shop    \| +curl (\S+/checkout)`)
	s.Until("billing's answer", func() bool { return strings.HasPrefix(shell.Call("POST", url, ""), "200") })
	stop := load(t, url)
	save(s, "billing | Reloaded", func() { shell.ReplaceIn(t, root, "billing/lastcall.yaml", "format: text", "format: json") })
	s.Expect(`billing \| .*msg=stopped .*clean=true`)
	stop()
	s.CtrlC()
	shell.Match(t, s.Exit(0), `shop    \| Nothing was forced`, `billing \| Nothing was forced`)
}

func TestMySQLOnlySQLNeedsMariaDBAndNothingSet(t *testing.T) {
	realserver.Require(t, realserver.MariaDB)
	t.Parallel()
	dir, tmp := shell.NewService(t, "--blank", "--with", "http,sql", "--db", "mysql"), t.TempDir()
	shell.Run(t, dir, "add migration stock", 0)
	shell.Write(t, dir, "internal/migrations/00001_stock.sql", "-- +goose Up\nCREATE TABLE stock (id INT AUTO_INCREMENT PRIMARY KEY) ENGINE=InnoDB;\n")
	const unset = "DEVSTACK_SQL_DRIVER="
	shell.Succeed(t, shell.WithEnv(shell.Command(dir, "go", "test", "."), unset))
	shell.Match(t, shell.Start(t, shell.Command(dir, "go", "test", ".")).Exit(1), "SQL logic error", "on SQLite in the place of mysql")
	if out := dev(t, dir, "").Exit(1); !regexp.MustCompile(`(?s)SQL logic error.*Install MariaDB`).MatchString(out) {
		t.Error(out)
	}

	t.Run("the variables of --servers-only run the service", func(t *testing.T) {
		s := dev(t, dir, "--servers-only", unset)
		s.Expect("The servers are running")
		shell.Write(t, tmp, "env", strings.Join(regexp.MustCompile(`(?m)^LASTCALL_.*\n`).FindAllString(s.Output(), -1), ""))
		shell.Start(t, shell.Command(dir, "bash", "-c", `set -a; . "$0"; exec go run -tags=lastcall_dev .`, filepath.Join(tmp, "env"))).Expect("msg=started")
		s.CtrlC()
		s.Exit(0)
	})
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL} {
		t.Run("nothing is left after "+sig.String(), func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux tells a child of its parent's death")
			}
			tmp := t.TempDir()
			running := func() bool { return exec.Command("pgrep", "-f", regexp.QuoteMeta(tmp)).Run() == nil }
			s := dev(t, dir, "", unset, "TMPDIR="+tmp)
			if s.Expect(`(?s)mariadb -h .*Running`); !running() {
				t.Fatal("pgrep finds nothing")
			}
			s.SignalGroup(sig)
			<-s.Done()
			shell.Eventually(t, "the service and its database to end", func() bool { return !running() })
			if left, _ := os.ReadDir(tmp); sig != syscall.SIGKILL && len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}
