//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

const asCommand = "SERVERS_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func clearDevstack(t *testing.T) {
	for _, kind := range realserver.Kinds() {
		t.Setenv(kind.Variable(), "")
	}
}

func servers(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	return cmd
}

func TestFlagsAndVariablesChooseTheServers(t *testing.T) {
	for _, c := range []struct{ args, set, want string }{
		{"run -- x", "", "[kafka nacos postgres redis zookeeper]"},
		{"run -sql mariadb -- x", "", "[kafka nacos mariadb redis zookeeper]"},
		{"run -only mariadb,redis -- x", "", "[mariadb redis]"},
		{"run -- x", "DEVSTACK_NACOS", "[kafka postgres redis zookeeper]"},
		{"run -- x", "DEVSTACK_SQL_DSN", "[kafka nacos redis zookeeper]"},
		{"install", "", "[]"},
		{"run", "", "give either install"},
		{"", "", "give either install"},
		{"run -sql oracle -- x", "", "must be postgres or mariadb"},
		{"run -sql mariadb -only redis -- x", "", "-only leaves out"},
		{"install -only mongo", "", `-only names "mongo"`},
	} {
		clearDevstack(t)
		if c.set != "" {
			t.Setenv(c.set, "elsewhere")
		}
		req, err := parse(strings.Fields(c.args))
		if got := fmt.Sprint(req.start, err); !strings.Contains(got, c.want) {
			t.Errorf("%q with %q set: got %s, want %s", c.args, c.set, got, c.want)
		}
	}
}

func TestACallerIsInstalledEvenBesideAGivenServerAndNeverStarted(t *testing.T) {
	clearDevstack(t)
	t.Setenv("DEVSTACK_NACOS", "elsewhere")
	for args, want := range map[string]string{
		"install":                           "[kafka nacos postgres mariadb redis zookeeper spring dubbo] []",
		"run -only nacos,redis,spring -- x": "[redis spring] [redis]",
		"run -only redis -- x":              "[redis] [redis]",
	} {
		req, err := parse(strings.Fields(args))
		if got := fmt.Sprint(req.install, req.start); err != nil || got != want {
			t.Errorf("%q installs and starts %s, %v; want %s", args, got, err, want)
		}
	}
}

func TestRunPassesOnAGivenAddressAndTheExitStatus(t *testing.T) {
	t.Setenv("DEVSTACK_REDIS", "127.0.0.1:1")
	t.Setenv(realserver.Switch, "1") // A server that is given is not the tests' to freeze.
	cmd := servers(t, "run", "-only", "redis", "--", "sh", "-c", "echo $DEVSTACK_REDIS $REAL_SERVERS; exit 7")
	out, _ := cmd.CombinedOutput()
	if string(out) != "127.0.0.1:1\n" || cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("printed %q, %s", out, cmd.ProcessState)
	}
}

func TestNoServerOutlivesAnInterruptedRun(t *testing.T) {
	realserver.Require(t, realserver.Redis)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			clearDevstack(t)
			tmp := t.TempDir()
			t.Setenv("TMPDIR", tmp)
			// The command ends by itself once nothing reads it, since SIGKILL cannot be passed on.
			cmd := servers(t, "run", "-only", "redis", "--", "sh", "-c", "for i in $(seq 600); do echo $DEVSTACK_REDIS; sleep 0.1; done")
			out, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			line, _ := bufio.NewReader(out).ReadString('\n')
			addr := strings.TrimSpace(line)
			if !listening(addr) {
				t.Errorf("no server at %q", addr)
			}

			if err := cmd.Process.Signal(sig); err != nil {
				t.Fatal(err)
			}
			if cmd.Wait() == nil {
				t.Error("an interrupted run succeeded")
			}
			for limit := time.Now().Add(time.Minute); listening(addr); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(limit) {
					t.Fatal("the server is still up")
				}
			}
			if left, _ := os.ReadDir(tmp); sig != syscall.SIGKILL && (len(left) > 0 || cmd.ProcessState.ExitCode() != 128+int(sig)) {
				t.Errorf("left %v, %s", left, cmd.ProcessState)
			}
		})
	}
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}
