package lifecycle_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

// runTalker is the test binary as a service that prints all through its stop,
// as fx's default logger does too.
func runTalker(reloads bool) {
	if reloads {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		go func() {
			<-hangups
			fmt.Println("reloaded")
		}()
	}
	app := fx.New(lifecycle.Module(), hooks(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker, OnStop: func(context.Context) error {
		fmt.Println("draining")
		return nil
	}}), fx.Invoke(func(c *lifecycle.Container) {
		c.Go("announce", lifecycle.Consumer, func(context.Context) error {
			for c.State() == lifecycle.StateStarting {
				time.Sleep(time.Millisecond)
			}
			fmt.Println("running")
			return nil
		})
	}))
	app.Run()
}

// A talker is that service, with its output and its errors in one pipe.
type talker struct {
	*exec.Cmd
	t      *testing.T
	output *os.File
	lines  *bufio.Scanner
	report string
}

func startTalker(t *testing.T, shell string, env ...string) *talker {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	output, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	t.Cleanup(func() { output.Close() })
	s := &talker{exec.CommandContext(ctx, "sh", "-c", shell, os.Args[0]), t, output, bufio.NewScanner(output), filepath.Join(t.TempDir(), "report.json")}
	s.Env = append(append(os.Environ(), "LASTCALL_SHUTDOWN_REPORT="+s.report, "GORACE=atexit_sleep_ms=0"), env...)
	s.Stdout, s.Stderr = pipe, pipe
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	s.await("running")
	return s
}

func (s *talker) await(line string) {
	for s.lines.Scan() {
		if s.lines.Text() == line {
			return
		}
	}
	s.t.Fatalf("the service never printed %q", line)
}

// stop sends the signals, and expects a clean stop for the given cause.
func (s *talker) stop(cause string, signals ...os.Signal) {
	for _, sig := range signals {
		expect(s.t, "signal", s.Process.Signal(sig), nil)
	}
	expect(s.t, "exit", s.Wait(), nil)
	var report lifecycle.Report
	data, err := os.ReadFile(s.report)
	expect(s.t, "error", err, nil)
	expect(s.t, "error", json.Unmarshal(data, &report), nil)
	expect(s.t, "cause", report.Cause, cause)
	expect(s.t, "pool", stepOf(s.t, report, "pool").Outcome, lifecycle.OK)
}

func TestAClosedOutputPipeDoesNotEndTheDrain(t *testing.T) {
	s := startTalker(t, `exec "$0"`, modeVariable+"=talks")
	s.output.Close()
	s.stop("SIGINT", os.Interrupt)
}

func TestAClosedTerminalIsAStopIfTheSettingsSaySo(t *testing.T) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // so that a test under nohup does not pass that on
	defer signal.Reset(syscall.SIGHUP)
	s := startTalker(t, `exec "$0"`, modeVariable+"=talks", "LASTCALL_SHUTDOWN_ON_HANGUP=true")
	s.output.Close()
	s.stop("SIGHUP", syscall.SIGHUP)
}

func TestUnderNohupAClosedTerminalIsNoStop(t *testing.T) {
	startTalker(t, `trap "" HUP; exec "$0"`, modeVariable+"=talks", "LASTCALL_SHUTDOWN_ON_HANGUP=true").stop("SIGTERM", syscall.SIGHUP, syscall.SIGTERM)
}

func TestAnAppThatUsesSIGHUPKeepsIt(t *testing.T) {
	s := startTalker(t, `exec "$0"`, modeVariable+"=reloads")
	expect(t, "signal", s.Process.Signal(syscall.SIGHUP), nil)
	s.await("reloaded")
	s.stop("SIGTERM", syscall.SIGTERM)
}
