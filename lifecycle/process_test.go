package lifecycle_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/tier"
)

const modeVariable = "TEST_SERVICE_MODE"

// runService is the test binary as a service. Its hooks print what they do,
// and "pool" goes on only when a line arrives on standard input.
func runService(mode string) {
	if mode == "talks" || mode == "reloads" {
		runTalker(mode == "reloads")
		return
	}
	input := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			input <- struct{}{}
		}
	}()
	says := func(what string, blocks bool) func(context.Context) error {
		return func(ctx context.Context) error {
			if fmt.Println(what); !blocks {
				return nil
			}
			select {
			case <-input:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	fx.New(fx.NopLogger, lifecycle.Module(), fx.Invoke(func(c *lifecycle.Container, s fx.Shutdowner) {
		c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: says("-db", false)})
		pool := lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, Only: mode == "slow job", OnStart: says("+pool", strings.HasPrefix(mode, "slow")), OnStop: says("-pool", true)}
		if mode == "stuck" {
			pool.OnStop = stuck
		}
		c.Append(pool)
		c.Go("loop", lifecycle.Consumer, func(ctx context.Context) error {
			for c.State() == lifecycle.StateStarting {
				time.Sleep(time.Millisecond)
			}
			fmt.Println("running")
			switch mode {
			case "goroutine fails":
				return errors.New("lost its lease")
			case "exit 3":
				return s.Shutdown(fx.ExitCode(3))
			}
			<-lifecycle.Stopping(ctx)
			if mode == "shutdowner too" {
				_ = s.Shutdown()
			}
			return nil
		})
	})).Run()
}

func TestSignalsAndExitStatusInARealProcess(t *testing.T) {
	tier.Slow(t)
	type script map[string][]any // what to send when the service prints a line: signals, or "go on"
	term, interrupt := syscall.SIGTERM, syscall.SIGINT
	for name, c := range map[string]struct {
		mode    string
		timeout string
		script  script
		output  string
		status  int
		log     string
	}{
		"SIGTERM":                       {"plain", "10m", script{"running": {term}, "-pool": {"go on"}}, "+pool running -pool -db", 0, "cause=SIGTERM clean=true"},
		"two SIGTERMs and a Shutdowner": {"shutdowner too", "10m", script{"running": {term, term}, "-pool": {term, "go on"}}, "+pool running -pool -db", 0, "clean=true"},
		"a second Ctrl-C":               {"plain", "10m", script{"running": {interrupt}, "-pool": {interrupt}}, "+pool running -pool -db", 1, "step=pool outcome=forced"},
		"SIGTERM during the start":      {"slow start", "10m", script{"+pool": {term}}, "+pool -db", 0, "cause=SIGTERM clean=true"},
		"SIGTERM during a deploy job":   {"slow job", "10m", script{"+pool": {term}}, "+pool -db", 1, "before its work was known to be done"},
		"a stuck step":                  {"stuck", "4s", script{"running": {term}}, "+pool running -db", 1, "step=pool outcome=abandoned"},
		"a goroutine fails":             {"goroutine fails", "10m", script{"-pool": {"go on"}}, "+pool running -pool -db", 1, "loop: lost its lease"},
		"a status is asked for":         {"exit 3", "10m", script{"-pool": {"go on"}}, "+pool running -pool -db", 3, "cause=request clean=true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, os.Args[0])
			cmd.Env = append(os.Environ(), modeVariable+"="+c.mode, "LASTCALL_SHUTDOWN_TIMEOUT="+c.timeout, "GORACE=atexit_sleep_ms=0")
			var log strings.Builder
			cmd.Stderr = &log
			in, _ := cmd.StdinPipe()
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var output []string
			for lines := bufio.NewScanner(out); lines.Scan(); {
				output = append(output, lines.Text())
				for _, action := range c.script[lines.Text()] {
					if sig, ok := action.(os.Signal); ok {
						expect(t, "signal", cmd.Process.Signal(sig), nil)
					} else {
						fmt.Fprintln(in)
					}
				}
			}
			_ = cmd.Wait()
			expect(t, "output", strings.Join(output, " "), c.output)
			expect(t, "exit status", cmd.ProcessState.ExitCode(), c.status)
			expect(t, "reports", strings.Count(log.String(), " stopped cause=")+strings.Count(log.String(), " phase=start"), 1)
			if !strings.Contains(log.String(), c.log) {
				t.Errorf("the log lacks %q:\n%s", c.log, &log)
			}
		})
	}
}
