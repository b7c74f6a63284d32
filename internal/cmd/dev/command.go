package dev

import (
	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/usage"
)

// Command returns scaffold dev.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "dev [DIR]",
		Short: "Build a service and run it on embedded servers",
		Long: `Build the service in DIR (default: the current directory) and run it on embedded
stand-ins for the Kafka, Nacos, Redis and SQL servers that it uses. Everything
is on loopback, and nothing but Go has to be installed.

Ctrl-C stops the service and prints the timeline of its stop. A second Ctrl-C
hurries the stop, and a third kills the service.`,
		Example: `  scaffold dev
  LASTCALL_APP_WORK_TIME=5s scaffold dev orders       slow work, to stop in the middle of
  DEVSTACK_REDIS=127.0.0.1:6379 scaffold dev orders   a real Redis for the embedded one`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: usage.CompleteDir,
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			return Run(cmd.Context(), usage.Dir(args), cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
}
