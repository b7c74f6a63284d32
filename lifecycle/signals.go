package lifecycle

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// errSignal is the reason for giving up a start that a signal has interrupted.
var errSignal = errors.New("a signal arrived during the start")

// signals watches for the signals that stop a service, from the start until the
// stop is over. fx alone would miss those during the start, and the second Ctrl-C.
type signals struct {
	ch   chan os.Signal
	quit chan struct{}
	done chan struct{}
}

// linger is how long signals are still caught when nobody acts on them.
const linger = time.Second

// notify and ignore are replaced in tests on fake time, which os/signal cannot join.
var (
	notify = func(ch chan<- os.Signal, hangup bool) {
		surviveClosedOutput()
		signal.Notify(ch, os.Interrupt, syscall.SIGTERM)
		if hangup && !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
			signal.Notify(ch, syscall.SIGHUP)
		}
	}
	ignore = signal.Stop
)

// surviveClosedOutput makes a write to a closed standard output or error fail,
// where Go would end the process. Ctrl-C on "service | tee log" closes the pipe
// at once, and fx still logs after the stop, so this is never undone. Unlike an
// ignored signal, a caught one is not passed on to child processes.
var surviveClosedOutput = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) })

var signalNames = map[os.Signal]string{syscall.SIGTERM: "SIGTERM", os.Interrupt: "SIGINT", syscall.SIGHUP: "SIGHUP"}

func (c *Container) watchSignals() *signals {
	s := &signals{ch: make(chan os.Signal, 8), quit: make(chan struct{}), done: make(chan struct{})}
	notify(s.ch, c.config.OnHangup)
	go func() {
		defer close(s.done)
		var unheeded <-chan time.Time
		stopping, interrupts := c.stopping, 0
		for {
			select {
			case sig := <-s.ch:
				c.onSignal(sig)
				if sig == os.Interrupt {
					if interrupts++; interrupts == 2 {
						c.hurryUp()
					}
				}
				unheeded = time.After(linger)
			case <-unheeded:
				// Nothing waits on the app, as in a test binary: let the next signal end the process.
				if c.State() == StateRunning {
					ignore(s.ch)
				}
			case <-stopping:
				stopping = nil
				notify(s.ch, c.config.OnHangup)
			case <-s.quit:
				if len(s.ch) == 0 {
					return
				}
			}
		}
	}()
	return s
}

func (c *Container) onSignal(sig os.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signal != "" {
		return
	}
	c.signal, c.signalled = signalNames[sig], time.Now()
	if c.State() == StateStarting {
		c.cancelStart(errSignal)
	}
	_ = c.shutdowner.Shutdown() // it fails only if a stop was already asked for
}

func (c *Container) hurryUp() {
	c.hurryOnce.Do(func() { close(c.hurry) })
}

// endSignals ends the watch. After a signal the process is about to exit, and
// a repeated one must not get in first and spoil the exit status.
func (c *Container) endSignals() {
	s := c.signals
	close(s.quit)
	<-s.done
	if c.signal == "" {
		ignore(s.ch)
	} else {
		release := ignore
		time.AfterFunc(linger, func() { release(s.ch) })
	}
}
