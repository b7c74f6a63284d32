// Package cmd is the scaffold command. Each of its commands is a package below this one.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/cmd/add"
	"github.com/lastcall/lastcall/internal/cmd/dev"
	"github.com/lastcall/lastcall/internal/cmd/drill"
	"github.com/lastcall/lastcall/internal/cmd/graph"
	newcmd "github.com/lastcall/lastcall/internal/cmd/new"
	"github.com/lastcall/lastcall/internal/cmd/topic"
	"github.com/lastcall/lastcall/internal/cmd/upgrade"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/usage"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the command that the process's arguments name, and returns the exit status.
func Main(ctx context.Context) int {
	root := &cobra.Command{
		Use:   "scaffold",
		Short: "Write and run Go services that stop without losing a request, a task or a message",
		Example: `  scaffold new orders --run     write a service and run it
  scaffold dev orders           run it again, and reload it on each save
  scaffold add route refunds    begin your own code
  scaffold add redis            add a module to any fx app
  scaffold graph orders         see what stops when
  scaffold drill orders         restart it under load, and count what is lost`,
		Version:       library.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newcmd.Command(), dev.Command(), topic.Command(), add.Command(), graph.Command(), drill.Command(), upgrade.Command())

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		_, outcome, _ := strings.Cut(err.Error(), "\n") // what has become of the files
		fmt.Fprintln(os.Stderr, strings.TrimSpace("scaffold: interrupted\n"+outcome))
	case usage.IsWrong(err):
		fmt.Fprintf(os.Stderr, "scaffold: %v\nRun \"%s --help\" for usage.\n", err, cmd.CommandPath())
		return exitUsage
	default:
		fmt.Fprintln(os.Stderr, "scaffold:", err)
		if cmd.Name() != "upgrade" && copyFallsShort.MatchString(err.Error()) {
			fmt.Fprintln(os.Stderr, `"scaffold upgrade" gives the copy of the library every package that the code imports, and a workspace one copy.`)
		}
	}
	return exitFailed
}

// copyFallsShort matches the go command's complaints about a copy of the library.
var copyFallsShort = regexp.MustCompile(`(provides?|contain) package ` + regexp.QuoteMeta(library.Module) + `|conflicting replacements for ` + regexp.QuoteMeta(library.Module))
