package add

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/usage"
)

// Command returns scaffold add.
func Command() *cobra.Command {
	var options Options
	names, pieces := strings.Join(catalog.All.Names(), ", "), slices.Sorted(maps.Keys(catalog.Pieces()))
	cmd := &cobra.Command{
		Use:   "add MODULE... | " + strings.Join(pieces, "|") + " NAME",
		Short: "Add modules, or a piece of your own code, to any fx app",
		Long: `Add modules to an fx app, with lifecycle.Module(), the library and their settings.
Or write a piece of your own into internal/NAME: wired in, with a test, its settings,
its lines in the drill file, and the module that it needs. A migration is the next SQL file.
If the app would not build afterwards, every file is put back.

The modules are:
  ` + names + `
These take a name, as in pool:mail: ` + strings.Join(catalog.Nameable().Names(), ", "),
		Example: `  scaffold add lifecycle                       a safe stop for the hooks that the app has
  scaffold add admin nacos --dry-run
  scaffold add sql:reports --db mysql --at cmd/api/main.go
  scaffold add consumer payments`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("add takes modules; choose from %s. Or give %s, and a name", names, strings.Join(pieces, ", "))
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(append(catalog.All.Names(), pieces...), cobra.ShellCompDirectiveNoFileComp),
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			options.Words = args
			return Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Dir, "dir", ".", "look for the app in and below `DIR`")
	flags.StringVar(&options.At, "at", "", "the app's `FILE[:LINE]`, if there are several")
	flags.StringVar(&options.DB, "db", "", "the `DATABASE` for sql: "+usage.Choices(catalog.Databases))
	flags.StringVar(&options.Runtime, "runtime", "", "for an app that lacks the library: take it from a checkout or a release,\n`PATH|VERSION`, and write no copy of it")
	flags.BoolVar(&options.DryRun, "dry-run", false, "print the diff, and change nothing")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	usage.Complete(cmd, "db", catalog.Databases...)
	return cmd
}
