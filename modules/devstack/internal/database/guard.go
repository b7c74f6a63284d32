package database

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	nobody = 65534
	// startLimit covers a busy machine.
	startLimit = 2 * time.Minute
)

// guard runs a program until the shell's standard input ends, which it does when this process dies, even by SIGKILL.
// It then deletes $LEFT, if that is set.
const guard = `exec 3<&0; "$@" & server=$!
(read -r _ <&3; : >ended; kill -s "$QUIT" "$server") & watcher=$!
wait "$server"; status=$?
kill "$watcher"
if [ -e ended ] && [ -n "$LEFT" ]; then rm -rf "$LEFT"; fi
rm -f ended; exit "$status"`

type guarded struct {
	leash io.Closer
	done  chan struct{}
	err   error // set before done closes
}

func (s *server) guarded(args []string, quit string) (*guarded, error) {
	log, err := os.Create(s.path("log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", guard, "sh"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, log, log, attributes(s.asNobody)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "QUIT=" + quit} // the user's PG and MYSQL variables are for other servers
	if !s.kept {
		cmd.Env = append(cmd.Env, "LEFT="+s.dir)
	}
	g := &guarded{done: make(chan struct{})}
	if g.leash, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(g.done)
		g.err = cmd.Wait()
	}()
	return g, nil
}

func (g *guarded) stop() error {
	g.leash.Close()
	<-g.done
	return nil
}

func (s *server) log() string {
	text, _ := os.ReadFile(s.path("log")) // then the error has nothing to add
	return string(text[max(len(text)-4000, 0):])
}

func (s *server) run(args []string) error {
	g, err := s.guarded(args, "TERM")
	if err != nil {
		return err
	}
	if <-g.done; g.err != nil {
		return fmt.Errorf("%s: %w:\n%s", filepath.Base(args[0]), g.err, s.log())
	}
	return nil
}

func (s *server) launch() (stop func() error, err error) {
	g, err := s.guarded(s.serve(s), s.quit)
	if err != nil {
		return nil, err
	}
	for limit := time.After(startLimit); !strings.Contains(s.log(), s.ready); {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-g.done:
		case <-limit:
		}
		return nil, errors.Join(fmt.Errorf("it did not come up; its log ends:\n%s", s.log()), g.stop())
	}
	return g.stop, nil
}
