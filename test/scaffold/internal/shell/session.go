//go:build unix

package shell

import (
	"bytes"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/sys/process"
)

// A Session is a command in a process group of its own, as a shell would start it.
type Session struct {
	*process.Process
	T   *testing.T
	cmd *exec.Cmd

	mu  sync.Mutex
	out bytes.Buffer
}

// Start starts cmd, and kills its group when the test ends.
func Start(t *testing.T, cmd *exec.Cmd) *Session {
	t.Helper()
	s := &Session{T: t, cmd: cmd}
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

// Write takes the command's output.
func (s *Session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}

// Output returns what the command has printed so far.
func (s *Session) Output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.String()
}

// CtrlC does what a terminal does: it signals the whole foreground group.
func (s *Session) CtrlC() { s.SignalGroup(syscall.SIGINT) }

// Until waits for cond, which has to come true before the command exits.
func (s *Session) Until(what string, cond func() bool) {
	s.T.Helper()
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
		s.T.Fatalf("%s: gave up waiting for %s:\n%s", s.cmd, what, s.Output())
	}
}

// Expect waits for output that matches pattern, and returns the last submatch.
func (s *Session) Expect(pattern string) string {
	s.T.Helper()
	re := regexp.MustCompile(pattern)
	s.Until(pattern, func() bool { return re.MatchString(s.Output()) })
	match := re.FindStringSubmatch(s.Output())
	return match[len(match)-1]
}

// Exit waits for the command to end with that status, and returns its output.
func (s *Session) Exit(status int) string {
	s.T.Helper()
	select {
	case <-s.Done():
	case <-time.After(patience):
		s.T.Fatalf("%s: did not exit:\n%s", s.cmd, s.Output())
	}
	if got := s.cmd.ProcessState.ExitCode(); got != status {
		s.T.Fatalf("%s: exit status %d, want %d:\n%s", s.cmd, got, status, s.Output())
	}
	return s.Output()
}

// CurlLine waits for the suggested request, and returns its URL and body.
func (s *Session) CurlLine() (url, body string) {
	s.T.Helper()
	return s.Expect(`curl (http://127\.0\.0\.1:\d+/\w+) -d`), s.Expect(`curl .* -d '(.*)'`)
}
