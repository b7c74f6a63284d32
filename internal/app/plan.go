package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/sys/process"
)

// DefaultTimeout is how long an app has to reach its start.
const DefaultTimeout = 30 * time.Second

// Options say how to build and run the app. The zero value suits most.
type Options struct {
	Args    []string      // for the program, such as its subcommand
	Timeout time.Duration // for the program; the build has none
	Log     io.Writer     // gets the build's progress
	// FromFiles leaves out the settings in this process's environment, for a plan that is to be committed.
	FromFiles bool
}

// Plan builds the app, and runs it as far as its start: constructors and
// invoked functions run, and no OnStart does.
func (a *App) Plan(ctx context.Context, o Options) (*plan.Order, error) {
	scratch, err := os.MkdirTemp("", "scaffold-graph-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	binary, err := a.build(ctx, scratch, cmp.Or(o.Log, io.Discard), "-ldflags=-s -w")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(scratch, "plan.json")
	if err := a.run(ctx, binary, file, o); err != nil {
		return nil, err
	}
	order, err := plan.Read(file)
	if err != nil {
		return nil, err
	}
	// The name of the main package's directory is the checkout's, not the app's.
	for i, s := range order.Steps {
		if rest, ok := strings.CutPrefix(s.Source, filepath.Base(a.mainDir)+"/"); ok {
			if name, _, _ := strings.Cut(rest, ":"); isFile(filepath.Join(a.mainDir, name)) {
				order.Steps[i].Source = rest
			}
		}
	}
	return order, nil
}

func (a *App) run(ctx context.Context, binary, file string, o Options) error {
	var output tail
	cmd := exec.Command(binary, o.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = a.Home, &output, &output
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return o.FromFiles && strings.HasPrefix(v, config.Variable("")) })
	cmd.Env = append(cmd.Env, "LASTCALL_PLAN="+file)
	child, err := process.Start(cmd)
	if err != nil {
		return err
	}
	limit := cmp.Or(o.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(limited, func() { child.SignalGroup(os.Kill) })()

	exit := child.Wait()
	_, err = os.Stat(file)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case exit != nil && limited.Err() != nil:
		return fmt.Errorf("%s did not reach its start in %s; if a constructor waits for a server, move that to OnStart, or else raise --timeout%s",
			a.Name, limit, &output)
	case exit != nil && bytes.Contains(output.data, []byte("unknown setting LASTCALL_PLAN ")):
		return fmt.Errorf("%s has a version of the library that cannot give its plan; run \"scaffold upgrade\"", a.Name)
	case exit != nil && len(output.data) == 0:
		return fmt.Errorf("%s failed before it had a plan (%w) and printed nothing; fx.NopLogger would hide the reason", a.Name, exit)
	case exit != nil:
		return fmt.Errorf("%s failed before it had a plan (%w)%s", a.Name, exit, &output)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s ended without starting its fx app; if that takes arguments, give them as in \"scaffold graph -- serve\"%s", a.Name, &output)
	}
	return err
}

// tail keeps the end of a program's output.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const most = 16 << 10
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-most, 0):]
	return len(p), nil
}

// String reads on from an error's message.
func (t *tail) String() string {
	const most = 30
	if len(t.data) == 0 {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(t.data)), "\n")
	return ". Its output ends:\n  " + strings.Join(lines[max(len(lines)-most, 0):], "\n  ")
}
