package realserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a child, with whatever it forks.
type process struct {
	cmd  *exec.Cmd
	done chan struct{} // closed once the child has been reaped
}

// startProcess runs cmd out of reach of the terminal's Ctrl-C, and has the
// kernel kill it if this process dies without cleaning up.
func startProcess(cmd *exec.Cmd, owner *account) (*process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if owner != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(owner.uid), Gid: uint32(owner.gid)}
	}
	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig follows the thread that forked, not the process.
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ask sends the child a signal and gives it a while to exit. It is a courtesy
// before kill, which reports what goes wrong.
func (p *process) ask(sig os.Signal) {
	if p.thaw() == nil && p.cmd.Process.Signal(sig) == nil {
		select {
		case <-p.done:
		case <-time.After(10 * time.Second):
		}
	}
}

// freeze goes on until all are stopped, since one may fork as it is told to stop.
func (p *process) freeze() error {
	var err error
	timeout := await(context.Background(), func(context.Context) bool {
		moving := slices.DeleteFunc(p.family(), func(pid int) bool { return threadsAre(pid, "TtZX") })
		err = signal(moving, syscall.SIGSTOP)
		return err != nil || len(moving) == 0
	})
	return errors.Join(err, timeout)
}

func (p *process) thaw() error { return signal(p.family(), syscall.SIGCONT) }

func (p *process) kill() error {
	if err := p.freeze(); err != nil {
		return err
	}
	pids := p.family()
	if err := signal(pids, syscall.SIGKILL); err != nil {
		return err
	}
	return await(context.Background(), func(context.Context) bool {
		return p.exited() && !slices.ContainsFunc(pids, func(pid int) bool { return !threadsAre(pid, "ZX") })
	})
}

// family lists the child and its descendants. The process group would not do:
// each of PostgreSQL's processes starts a session of its own.
func (p *process) family() []int {
	if p.exited() {
		return nil
	}
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // Without it, the child alone is found.
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			_, parent := stat(fmt.Sprintf("/proc/%d/stat", pid))
			children[parent] = append(children[parent], pid)
		}
	}
	pids := []int{p.cmd.Process.Pid}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}

// threadsAre reports whether each remaining thread of pid is in one of the states.
func threadsAre(pid int, states string) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // The pattern is well formed.
	return !slices.ContainsFunc(threads, func(path string) bool {
		state, _ := stat(path)
		return !strings.Contains(states, state)
	})
}

// stat reads a stat file of /proc. A process that has gone is in state X.
func stat(path string) (state string, parent int) {
	data, err := os.ReadFile(path)
	afterName := string(data[strings.LastIndexByte(string(data), ')')+1:])
	if _, scanErr := fmt.Sscan(afterName, &state, &parent); err != nil || scanErr != nil {
		return "X", 0
	}
	return state, parent
}

func signal(pids []int, sig syscall.Signal) error {
	for _, pid := range pids {
		if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("signal process %d: %w", pid, err)
		}
	}
	return nil
}

// lock waits until no other process holds f.
func lock(ctx context.Context, f *os.File) error {
	for {
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}
