// Package gotool runs the go command.
package gotool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/sys/process"
)

// A Tool runs the go command in one directory.
type Tool struct {
	Dir string
	// Alone ignores any go.work file.
	Alone bool
	// Env holds further variables, as NAME=value.
	Env []string
	// Note, if set, is told of each download, and of each package that
	// "go build -v" compiles.
	Note func(string)
}

// Run returns the command's standard output. Its error holds what the command
// complained of. When ctx ends, so do the command and its compilers.
func (t Tool) Run(ctx context.Context, args ...string) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var stdout bytes.Buffer
	stderr := &messages{note: t.Note}
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Dir, &stdout, stderr
	cmd.Env = append(cmd.Environ(), t.Env...)
	if t.Alone {
		cmd.Env = append(cmd.Env, "GOWORK=off")
	}
	child, err := process.Start(cmd)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("the go command is not on the PATH; install Go from https://go.dev/dl")
	}
	if err != nil {
		return nil, err
	}

	select {
	case <-child.Done():
	case <-ctx.Done():
		child.SignalGroup(os.Interrupt) // lets go remove its work directory
		kill := time.AfterFunc(5*time.Second, func() { child.SignalGroup(os.Kill) })
		defer kill.Stop()
		<-child.Done()
		return nil, ctx.Err()
	}
	if err := child.Wait(); err != nil {
		name := args[0]
		if name == "mod" {
			name += " " + args[1]
		}
		return nil, fmt.Errorf("go %s: %w\n%s", name, err, stderr.complaints())
	}
	return stdout.Bytes(), nil
}

// messages sorts the go command's standard error into progress and the rest.
type messages struct {
	note          func(string)
	kept, partial string
}

// complaints keeps to a screenful: with no network, go has one for every import.
func (m *messages) complaints() string {
	const most = 20
	lines := strings.Split(strings.TrimSpace(m.kept+m.partial), "\n")
	if len(lines) > most+1 {
		lines = append(lines[:most], fmt.Sprintf("... and %d more lines", len(lines)-most))
	}
	return strings.Join(lines, "\n")
}

func (m *messages) Write(p []byte) (int, error) {
	m.partial += string(p)
	for {
		line, rest, ok := strings.Cut(m.partial, "\n")
		if !ok {
			return len(p), nil
		}
		m.partial = rest
		var note string
		switch {
		case strings.HasPrefix(line, "go: downloading "):
			note = strings.TrimPrefix(line, "go: ")
		case line != "" && !strings.ContainsAny(line, " \t:"): // an import path
			note = "compiling " + line
		default:
			m.kept += line + "\n"
		}
		if note != "" && m.note != nil {
			m.note(note)
		}
	}
}
