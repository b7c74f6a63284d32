package dev

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/lastcall/lastcall/internal/sys/process"
)

// supervise runs cmd until it exits, and passes each of this process's signals
// on to it once. beside runs until it returns or the stop begins.
func supervise(ctx context.Context, cmd *exec.Cmd, log io.Writer, beside func(context.Context)) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := ctx.Err(); err != nil { // a signal came before Notify
		return err
	}
	child, err := process.Start(cmd)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() { beside(ctx) })

	for interrupts := 0; ; {
		select {
		case <-child.Done():
			if err := child.Wait(); err != nil {
				return fmt.Errorf("the service ended with %w", err)
			}
			return nil
		case sig := <-signals:
			switch sig {
			case syscall.SIGHUP: // the terminal has gone
				sig = syscall.SIGTERM
			case os.Interrupt:
				switch interrupts++; interrupts {
				case 1:
					fmt.Fprintln(log, "\nStopping. Press Ctrl-C again to hurry.")
				case 2:
					fmt.Fprintln(log, "\nHurrying: work in flight is cancelled. Press Ctrl-C again to kill.")
				default:
					sig = os.Kill
				}
			}
			child.Signal(sig)
		}
	}
}
