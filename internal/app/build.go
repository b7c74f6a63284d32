package app

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/progress"
)

// DevTag selects what only a development build links, such as SQLite.
const DevTag = "lastcall_dev"

// build writes a program for this machine into dir, and returns its path.
func (a *App) build(ctx context.Context, dir string, log io.Writer, flags ...string) (binary string, program library.Program, err error) {
	binary = filepath.Join(dir, a.Name)
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	err = progress.Step(log, "Building "+a.Name, func(note func(string)) error {
		tool := a.tool
		tool.Dir, tool.Note, tool.Env = a.mainDir, note, []string{"GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}
		// Stamping the binary would fail in a repository that git refuses to read.
		_, err := tool.Run(ctx, slices.Concat([]string{"build", "-v", "-buildvcs=false"}, flags, []string{"-o", binary, "."})...)
		return err
	})
	if err != nil {
		return "", nil, fmt.Errorf("%s does not build: %w", a.Name, err)
	}
	// Without the module, nothing would keep the app from starting for real.
	program, err = library.ReadProgram(binary)
	if err == nil && !program.Calls("lifecycle.Module") {
		return "", nil, fmt.Errorf("%s does not use Lastcall: it never calls lifecycle.Module(); add that to fx.New", a.Name)
	}
	return binary, program, err
}

// Configure adds settings to the environment of cmd, over any that it has.
func Configure(cmd *exec.Cmd, settings map[string]string) {
	cmd.Env = cmd.Environ()
	for key, value := range settings {
		// A secret that is given both directly and as a file is an error.
		cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, config.Variable(key+"_file")+"=") })
		cmd.Env = append(cmd.Env, config.Variable(key)+"="+value)
	}
}
