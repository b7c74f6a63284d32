// Package process runs a child in a process group of its own. A Ctrl-C at the
// terminal then reaches only the parent, which decides what the child gets.
package process

import (
	"os"
	"os/exec"
	"time"
)

// A Process is a started child. Its methods may be called from any goroutine,
// also after it has exited.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done closes
}

// Start starts cmd. When it exits, whatever it left in its group is killed.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = attributes()
	// A grandchild that holds the output open must not hold up Wait.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		signalGroup(cmd.Process, os.Kill)
		close(p.done)
	}()
	return p, nil
}

// Signal sends sig to the child alone, as an orchestrator would.
func (p *Process) Signal(sig os.Signal) {
	_ = p.cmd.Process.Signal(sig) // fails only if the child is gone
}

// SignalGroup sends sig to the child and to the processes that it started.
func (p *Process) SignalGroup(sig os.Signal) {
	select {
	case <-p.done: // the group's number may be another's by now
	default:
		signalGroup(p.cmd.Process, sig)
	}
}

// Done is closed once the child has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the child to exit, and returns what [exec.Cmd.Wait] did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}
