//go:build unix

// Package scaffold_test uses the scaffold command as a user does.
package scaffold_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/process"
)

// patience covers a build with a cold cache on a busy machine.
const patience = 8 * time.Minute

var (
	checkout string // the root of this repository
	scaffold string // the command, built from it
)

func TestMain(m *testing.M) {
	if err := withScaffold(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withScaffold(m *testing.M) error {
	dir, err := os.MkdirTemp("", "scaffold-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if checkout, err = filepath.Abs("../.."); err != nil {
		return err
	}
	scaffold = filepath.Join(dir, "scaffold")
	if out, err := exec.Command("go", "build", "-o", scaffold, "../../cmd/scaffold").CombinedOutput(); err != nil {
		return fmt.Errorf("building scaffold: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// command returns a command that runs in dir. A service under it gets its own
// settings and the embedded servers, whatever the environment says.
func command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LASTCALL_") || strings.HasPrefix(v, "DEVSTACK_")
	})
	return cmd
}

func withEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// succeed runs cmd and returns its output.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return start(t, cmd).exit(0)
}

// A session is a command in a process group of its own, as a shell would start it.
type session struct {
	*process.Process
	t   *testing.T
	cmd *exec.Cmd

	mu  sync.Mutex
	out bytes.Buffer
}

func start(t *testing.T, cmd *exec.Cmd) *session {
	t.Helper()
	s := &session{t: t, cmd: cmd}
	cmd.Stdout, cmd.Stderr = s, s
	var err error
	if s.Process, err = process.Start(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.SignalGroup(syscall.SIGKILL)
		<-s.Done()
	})
	return s
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}

func (s *session) output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.String()
}

// ctrlC does what a terminal does: it signals the whole foreground group.
func (s *session) ctrlC() { s.SignalGroup(syscall.SIGINT) }

// until waits for cond, which has to come true before the command exits.
func (s *session) until(what string, cond func() bool) {
	s.t.Helper()
	for timeout := time.After(patience); !cond(); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-timeout:
		case <-s.Done():
			if cond() {
				return
			}
		}
		s.t.Fatalf("%s: gave up waiting for %s:\n%s", s.cmd, what, s.output())
	}
}

// expect waits for output that matches pattern, and returns the last submatch.
func (s *session) expect(pattern string) string {
	s.t.Helper()
	re := regexp.MustCompile(pattern)
	s.until(pattern, func() bool { return re.MatchString(s.output()) })
	match := re.FindStringSubmatch(s.output())
	return match[len(match)-1]
}

// exit waits for the command to end with that status, and returns its output.
func (s *session) exit(status int) string {
	s.t.Helper()
	select {
	case <-s.Done():
	case <-time.After(patience):
		s.t.Fatalf("%s: did not exit:\n%s", s.cmd, s.output())
	}
	if got := s.cmd.ProcessState.ExitCode(); got != status {
		s.t.Fatalf("%s: exit status %d, want %d:\n%s", s.cmd, got, status, s.output())
	}
	return s.output()
}

func match(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("found no %q in:\n%s", pattern, text)
		}
	}
}

// tree returns the contents of the files under dir. Directories are entries that end in a slash.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			files[name+"/"] = ""
		} else {
			files[name] = read(t, dir, name)
		}
		return nil
	}))
	return files
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, library.Files{name: []byte(text)}.Write(dir))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call returns the status and body of the response, or the error, as text.
func call(method, url, body string) string {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", resp.StatusCode, reply)
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
