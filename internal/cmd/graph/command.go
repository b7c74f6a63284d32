package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/usage"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/plan"
)

// Command returns scaffold graph.
func Command() *cobra.Command {
	var options Options
	formats := append(slices.Clip(Formats), gitHub)
	cmd := &cobra.Command{
		Use:   "graph [DIR|FILE] [-- ARGUMENT...]",
		Short: "Show and review how a service stops",
		Long: `Show what stops when and why, for the app in DIR (default: the current directory) or
the plan in FILE. The app is built and its constructors run, but no OnStart does,
nothing is served, and no connection is made. Arguments after -- go to the app.`,
		Example: `  scaffold graph
  scaffold graph --profile prod
  scaffold graph --format html > plan.html
  scaffold graph --check --diff stop-plan.json    for CI
  helm template . | scaffold graph --check --manifests -
  scaffold graph --report report.json             a real stop against the plan
  scaffold graph -- serve                         an app with subcommands`,
		ValidArgsFunction: usage.CompleteDir,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, options.App.Args = args[:dash], args[dash:]
			}
			options.Path, options.App.Log, options.In = usage.Dir(args), cmd.ErrOrStderr(), cmd.InOrStdin()
			reviews := options.Check || options.Diff != ""
			switch {
			case len(args) > 1:
				return errors.New("graph takes one directory or file; put -- before the app's own arguments")
			case !slices.Contains(formats, options.Format):
				return fmt.Errorf("--format: unknown value %q; choose from %s", options.Format, strings.Join(formats, ", "))
			case options.Format == gitHub && !reviews:
				return errors.New("--format github goes with --check or --diff")
			case (reviews || options.Update) && options.Format != gitHub && options.Format != Formats[0]:
				return errors.New("--check, --diff and --update are written as text, or with --format github")
			case slices.ContainsFunc(options.App.Env, func(v string) bool { return !strings.Contains(v, "=") }):
				return errors.New("--env takes NAME=VALUE")
			case options.Callers != "" && !slices.Contains(callerkind.Names(), options.Callers):
				return fmt.Errorf("--callers: unknown value %q; choose from %s", options.Callers, strings.Join(callerkind.Names(), ", "))
			case options.Report != "" && !slices.Contains([]string{"text", "svg", "html"}, options.Format):
				return errors.New("--report is drawn as text, svg or html")
			case options.App.Timeout <= 0 && cmd.Flags().Changed("timeout"):
				return errors.New("--timeout must be positive")
			}
			return nil
		},
		RunE: usage.Job(func(cmd *cobra.Command, _ []string) error {
			return Run(cmd.Context(), options, cmd.OutOrStdout())
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Format, "format", Formats[0], "the `FORMAT`: "+strings.Join(formats, ", "))
	flags.StringVar(&options.Report, "report", "", "draw the stop in this report `FILE` against the plan")
	flags.BoolVar(&options.Check, "check", false, "list what is wrong with the plan, the settings and the deployment files")
	flags.StringArrayVar(&options.Manifests, "manifests", nil, "check the rendered manifests in `FILE`, or - for standard input, and no others")
	flags.StringVar(&options.Name, "name", "", "the `NAME` of the service's container or image, if it is not the program's")
	flags.StringVar(&options.Diff, "diff", "", "say what has changed since the plan in `FILE`")
	flags.BoolVar(&options.Update, "update", false, "write "+plan.File+", and redraw the README's picture")
	flags.StringVar(&options.Callers, "callers", "", "the `KIND` of callers to check the wait against (default: the one that new was given)")
	flags.StringVar(&options.App.Profile, "profile", "", "lay the file of this `PROFILE` over the settings, unless a deployment names its own")
	flags.StringArrayVar(&options.App.Env, "env", nil, "give the app a variable, as `NAME=VALUE`; it does not get the shell's")
	flags.BoolVar(&options.App.Connect, "connect", false, "let the app's constructors connect to servers")
	flags.DurationVar(&options.App.Timeout, "timeout", 0, fmt.Sprintf("the `TIME` that the app has to reach its start (default %s)", app.DefaultTimeout))
	for _, action := range []string{"check", "diff", "update"} {
		cmd.MarkFlagsMutuallyExclusive(action, "report")
	}
	cmd.MarkFlagsMutuallyExclusive("diff", "update")
	cmd.MarkFlagsMutuallyExclusive("profile", "update") // the committed plan is that of the base file
	usage.Complete(cmd, "format", formats...)
	usage.Complete(cmd, "callers", callerkind.Names()...)
	return cmd
}
