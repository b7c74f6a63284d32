package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/upgrade"
)

func upgradeCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "upgrade [DIR]",
		Short: "Bring a service's copy of the library up to date",
		Long: `Replace third_party/lastcall in DIR (default: the current directory) with this command's
version, and raise the go.mod entries to match. Edits to that copy are never
overwritten. If the service would not build afterwards, every file is put back.`,
		Example: `  scaffold upgrade
  scaffold upgrade orders --dry-run`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDir,
		RunE: job(func(cmd *cobra.Command, args []string) error {
			return upgrade.Run(cmd.Context(), cmp.Or(strings.Join(args, ""), "."), dryRun, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what would change, and change nothing")
	return cmd
}
