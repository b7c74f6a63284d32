package dev

import (
	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/usage"
)

// Command returns scaffold dev.
func Command() *cobra.Command {
	var options Options
	cmd := &cobra.Command{
		Use:   "dev [DIR...]",
		Short: "Run services on embedded servers, and reload them on each save",
		Long: `Build the service in each DIR (default: the current directory) and run them on one set of
embedded stand-ins for Kafka, Nacos and Redis. Each gets a private PostgreSQL or MariaDB if its own
engine is installed, and else SQLite. Everything is on loopback, and nothing but Go has to be installed.

A save builds the service again, starts it, moves the traffic, and stops the old process gracefully.

Ctrl-C stops the services and prints the timeline of each stop. A second Ctrl-C
hurries the stop, and a third kills them.`,
		Example: `  scaffold dev
  scaffold dev orders billing                         two services that find each other
  scaffold dev --keep                                 the data is there again next time
  scaffold dev --servers-only                         for a debugger or an IDE
  LASTCALL_APP_WORK_TIME=5s scaffold dev orders       slow work, to stop in the middle of
  DEVSTACK_REDIS=127.0.0.1:6379 scaffold dev orders   a real Redis for the embedded one`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			options.Dirs = args
			return Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.NoWatch, "no-watch", false, "do not reload on a save")
	flags.BoolVar(&options.Keep, "keep", false, "keep the servers' data in "+keepDir+", in the first DIR, for the next run with --keep")
	flags.BoolVar(&options.ServersOnly, "servers-only", false, "start only the servers, print the variables that a service needs, and wait")
	return cmd
}
