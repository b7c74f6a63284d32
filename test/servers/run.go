//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

// execute returns the command's exit status, after stopping the servers.
func (req request) execute() (status int, err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, stopSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A reader that has gone must not skip the clean-up.
	ctx, cancel := signal.NotifyContext(context.Background(), stopSignals...)
	defer cancel()

	if len(req.command) > 0 {
		if _, err := exec.LookPath(req.command[0]); err != nil {
			return 0, err
		}
	}
	if err := realserver.Install(ctx, os.Stderr, req.install...); err != nil || len(req.command) == 0 {
		return 0, err
	}

	servers, err := startAll(ctx, req.start)
	var enabled []string
	for _, kind := range req.install {
		enabled = append(enabled, string(kind))
	}
	env := append(os.Environ(), realserver.Switch+"="+strings.Join(enabled, ","))
	for _, s := range servers {
		defer func() { err = errors.Join(err, s.Close()) }()
		env = append(env, s.Env()...)
	}
	if ctx.Err() != nil {
		return 0, errors.New("interrupted")
	}
	if err != nil {
		return 0, err
	}
	return runCommand(req.command, env, signals)
}

// startAll returns the servers that started, even beside an error.
func startAll(ctx context.Context, kinds []realserver.Kind) (servers []*realserver.Server, failures error) {
	var (
		mu       sync.Mutex
		starting sync.WaitGroup
		began    = time.Now()
	)
	for _, kind := range kinds {
		starting.Go(func() {
			s, err := realserver.Start(ctx, kind, realserver.Options{})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = errors.Join(failures, err)
				return
			}
			servers = append(servers, s)
			fmt.Fprintf(os.Stderr, "%s is up at %s after %.1fs\n", kind, s.Addr(), time.Since(began).Seconds())
		})
	}
	starting.Wait()
	return servers, failures
}

// runCommand gives the command a process group of its own, so that each signal
// reaches it and its children exactly once, whether or not a terminal sent it.
// After a signal it has a while to end, with the servers still up.
func runCommand(args, env []string, signals <-chan os.Signal) (int, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	tell := func(sig syscall.Signal) { _ = syscall.Kill(-cmd.Process.Pid, sig) } // It may just have ended.
	var patience <-chan time.Time
	for {
		select {
		case sig := <-signals:
			tell(sig.(syscall.Signal))
			if patience == nil {
				patience = time.After(time.Minute)
			}
		case <-patience:
			tell(syscall.SIGKILL)
		case err := <-done:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
