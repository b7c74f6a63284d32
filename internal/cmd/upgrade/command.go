package upgrade

import (
	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/usage"
)

// Command returns scaffold upgrade.
func Command() *cobra.Command {
	var options Options
	cmd := &cobra.Command{
		Use:   "upgrade [DIR]",
		Short: "Bring a service's library, settings and deployment files up to date",
		Long: `Give the service in DIR (default: the current directory) this command's version of the
library, with every package that it imports, and raise the go.mod entries to match.

Merge what the templates have gained into its settings and deployment files, and keep
your edits. A conflict is shown, and then none of those files is changed.
If the service would not build afterwards, every file is put back.`,
		Example: `  scaffold upgrade
  scaffold upgrade orders --dry-run
  scaffold upgrade --keep-mine        after you have dealt with a conflict`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: usage.CompleteDir,
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			options.Dir = usage.Dir(args)
			return Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "print what would change, and change nothing")
	cmd.Flags().BoolVar(&options.KeepMine, "keep-mine", false, "leave a file with a conflict as it is, and do not show that conflict again")
	return cmd
}
