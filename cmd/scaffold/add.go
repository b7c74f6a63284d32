package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/add"
	"github.com/lastcall/lastcall/internal/generate"
)

func addCommand() *cobra.Command {
	var options add.Options
	names := strings.Join(add.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "add MODULE...",
		Short: "Add modules to any fx app",
		Long: `Add modules to an fx app, with lifecycle.Module(), the library and their settings.
If the app would not build afterwards, every file is put back.

The modules are:
  ` + names + `
pool, kafka, sql, redis and client take a name, as in pool:mail.`,
		Example: `  scaffold add lifecycle                       a safe stop for the hooks that the app has
  scaffold add admin nacos --dry-run
  scaffold add sql:reports --db mysql --at cmd/api/main.go`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("add takes modules; choose from %s", names)
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(add.Names(), cobra.ShellCompDirectiveNoFileComp),
		RunE: job(func(cmd *cobra.Command, args []string) error {
			options.Modules = args
			return add.Run(cmd.Context(), options, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Dir, "dir", ".", "look for the app in and below `DIR`")
	flags.StringVar(&options.At, "at", "", "the app's `FILE[:LINE]`, if there are several")
	flags.StringVar(&options.DB, "db", "", "the `DATABASE` for sql: "+choices(generate.Databases))
	flags.StringVar(&options.Runtime, "runtime", "", "for an app that lacks the library: take it from a checkout or a release,\n`PATH|VERSION`, and write no copy of it")
	flags.BoolVar(&options.DryRun, "dry-run", false, "print the diff, and change nothing")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("db", cobra.FixedCompletions(generate.Databases, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}
