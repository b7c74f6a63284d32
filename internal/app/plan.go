package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/sys/process"
)

const (
	// DefaultTimeout is how long an app has to reach its start.
	DefaultTimeout = 30 * time.Second
	// afterAttempt is how long it has by default once it has tried the network, since it may be waiting for that.
	afterAttempt = 5 * time.Second
)

// Options say how to build and run the app. The zero value suits most.
type Options struct {
	Args    []string      // for the program, such as its subcommand
	Env     []string      // for the program, as NAME=value
	Profile string        // LASTCALL_PROFILE, unless a deployment gives it
	Timeout time.Duration // for the program; the build has none
	Connect bool          // lets the program make connections
	Log     io.Writer     // gets the build's progress
}

// An Inspector is a build of the app that can give its plan, and do nothing else: constructors and
// invoked functions run, no OnStart does, and nothing is served.
type Inspector struct {
	*App
	Options
	scratch, binary string
	shell           bool // the app needs the shell's variables
}

// Inspect builds the app. The caller must close the result.
func (a *App) Inspect(ctx context.Context, o Options) (_ *Inspector, err error) {
	in := &Inspector{App: a, Options: o}
	if in.scratch, err = os.MkdirTemp("", "scaffold-graph-"); err != nil {
		return nil, err
	}
	flags, err := a.fenceFlags(filepath.Join(in.scratch, ".fence"))
	if err == nil {
		in.binary, _, err = a.build(ctx, in.scratch, cmp.Or(o.Log, io.Discard), flags...)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Close removes the build.
func (in *Inspector) Close() { os.RemoveAll(in.scratch) }

// Plan returns the plan that comes from the app's files. An app that gives none without variables of
// its own gets those of a deployment, and then the shell's, but never a setting of ours from either.
func (in *Inspector) Plan(ctx context.Context, deployed []string) (plan.Inspection, error) {
	deployed = withoutSettings(deployed)
	result, err := in.PlanWith(ctx, nil, nil)
	if failed, ok := errors.AsType[*Failure](err); !ok || !failed.mayLackVariables {
		return result, err
	}
	if len(deployed) > 0 {
		if result, err := in.PlanWith(ctx, deployed, nil); err == nil {
			return result, nil
		}
	}
	in.shell = true
	result, err = in.PlanWith(ctx, nil, nil)
	result.FromShell = true
	return result, err
}

func withoutSettings(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, config.Variable("")) })
}

// ofTheMachine matches the variables that say where things are on this machine, which a deployment's would get wrong.
var ofTheMachine = regexp.MustCompile(`(?i)^(PATH|HOME|USER|LOGNAME|TMPDIR|TEMP|TMP|SYSTEMROOT|USERPROFILE|(DY)?LD_\w+|XDG_\w+)=`)

// PlanWith returns the plan under further variables and, unless they are nil, other
// settings: the text of each profile's file, and under "" that of the base file.
func (in *Inspector) PlanWith(ctx context.Context, env []string, settings map[string][]byte) (result plan.Inspection, err error) {
	dir, err := os.MkdirTemp(in.scratch, ".run-")
	if err != nil {
		return result, err
	}
	file, fence := filepath.Join(dir, "plan.json"), filepath.Join(dir, "fence")
	var profile []string
	if in.Profile != "" {
		profile = []string{config.Variable("profile") + "=" + in.Profile}
	}
	cmd := exec.Command(in.binary, in.Args...)
	cmd.Dir = in.Home
	cmd.Env = slices.Concat(
		slices.DeleteFunc(withoutSettings(os.Environ()), func(v string) bool { return !in.shell && !ofTheMachine.MatchString(v) }),
		profile, slices.DeleteFunc(slices.Clone(env), ofTheMachine.MatchString), in.Env,
		[]string{"PWD=" + in.Home, config.Variable("plan") + "=" + file, "SCAFFOLD_FENCE=" + fence})
	if in.Connect {
		cmd.Env = append(cmd.Env, "SCAFFOLD_FENCE_CONNECT=true")
	}
	for profile, text := range settings {
		name := filepath.Join(dir, "lastcall.yaml")
		if profile == "" {
			cmd.Env = append(cmd.Env, config.Variable("config")+"="+name)
		} else {
			name = config.ProfileFile(name, profile)
		}
		err = cmp.Or(err, os.WriteFile(name, text, 0o600))
	}
	if err := cmp.Or(err, os.WriteFile(file+".review", []byte("{}"), 0o600)); err != nil { // an older library leaves it so
		return result, err
	}
	r, err := in.run(ctx, cmd, fence)
	if err != nil {
		return result, err
	}
	if !isFile(file) {
		return result, in.explain(r, dir)
	}
	return in.read(file, r.attempts)
}

// A run is how the program has ended.
type run struct {
	exit     error
	limit    time.Duration // that it was killed at, or 0
	output   tail
	attempts []plan.Attempt
}

func (in *Inspector) run(ctx context.Context, cmd *exec.Cmd, fence string) (*run, error) {
	r := new(run)
	cmd.Stdout, cmd.Stderr = &r.output, &r.output
	child, err := process.Start(cmd)
	if err != nil {
		return nil, err
	}
	limit, began, tried := cmp.Or(in.Timeout, DefaultTimeout), time.Now(), false
	for running := true; running; {
		select {
		case <-child.Done():
			running = false
		case <-time.After(50 * time.Millisecond):
			if !tried && in.Timeout == 0 && !in.Connect && isFile(fence) {
				tried, limit = true, min(limit, time.Since(began).Round(time.Second)+afterAttempt)
			}
			if time.Since(began) > limit || ctx.Err() != nil {
				r.limit = limit
				child.SignalGroup(os.Kill)
			}
		}
	}
	r.exit, r.attempts = child.Wait(), in.readAttempts(fence)
	return r, ctx.Err()
}

func (in *Inspector) read(file string, attempts []plan.Attempt) (result plan.Inspection, err error) {
	var review struct {
		Problems        []plan.Problem
		Remarks, Unread []string
		Unasked         string
		Files           map[string]string
	}
	data, err := os.ReadFile(file + ".review")
	if err := cmp.Or(err, json.Unmarshal(data, &review)); err != nil {
		return result, err
	}
	result = plan.Inspection{Problems: review.Problems, Remarks: review.Remarks, Unread: review.Unread, Unasked: review.Unasked, Places: map[string]string{}, Attempts: attempts}
	if result.Order, err = plan.Read(file); err != nil {
		return result, err
	}
	for i, s := range result.Steps {
		if name := in.ownFile(review.Files[s.Name]); name != "" {
			result.Places[s.Name] = name + s.Source[strings.LastIndex(s.Source, ":"):]
		}
		// The name of the main package's directory is the checkout's, not the app's.
		if rest, ok := strings.CutPrefix(s.Source, filepath.Base(in.mainDir)+"/"); ok {
			if name, _, _ := strings.Cut(rest, ":"); isFile(filepath.Join(in.mainDir, name)) {
				result.Steps[i].Source = rest
			}
		}
	}
	return result, nil
}
