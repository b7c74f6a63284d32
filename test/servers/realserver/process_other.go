//go:build !linux

package realserver

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// This file lets tests that import the package compile, and skip, elsewhere.

var errLinuxOnly = errors.New("real servers run only on Linux")

type process struct{}

func startProcess(*exec.Cmd, *account) (*process, error) { return nil, errLinuxOnly }
func lock(context.Context, *os.File) error               { return errLinuxOnly }

func (*process) exited() bool  { return true }
func (*process) ask(os.Signal) {}
func (*process) freeze() error { return errLinuxOnly }
func (*process) thaw() error   { return errLinuxOnly }
func (*process) kill() error   { return errLinuxOnly }
