// Command scaffold writes and runs services that are built on Lastcall.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/generate"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	// Signals stay caught to the end, so that a second one cannot cut a clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	os.Exit(run(ctx))
}

func run(ctx context.Context) int {
	root := &cobra.Command{
		Use:   "scaffold",
		Short: "Write and run Go services that stop without losing a request, a task or a message",
		Example: `  scaffold new orders --run     write a service and run it
  scaffold dev orders           run it again
  scaffold add redis            add a module to any fx app
  scaffold graph orders         see what stops when
  scaffold drill orders         restart it under load, and count what is lost`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newCommand(), devCommand(), addCommand(), graphCommand(), drillCommand(), upgradeCommand())

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "scaffold: interrupted")
		return exitFailed
	case errors.As(err, new(failure)) && !errors.As(err, new(generate.OptionError)):
		fmt.Fprintln(os.Stderr, "scaffold:", err)
		return exitFailed
	default:
		fmt.Fprintf(os.Stderr, "scaffold: %v\nRun \"%s --help\" for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
}

// A failure is an error of the job, as opposed to one that cobra found in the arguments.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// job adapts a command's work to cobra.
func job(do func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// completeDir offers directories for a command's only argument.
func completeDir(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
