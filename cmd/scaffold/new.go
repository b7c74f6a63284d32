package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/dev"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/gotool"
)

func newCommand() *cobra.Command {
	var (
		options generate.Options
		andRun  bool
	)
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a new service",
		Long: `Write a service into DIR, which must be new or empty: a small sample that takes
orders, with its settings, a README, and a test that stops it in mid-work.
If that fails or is interrupted, nothing is left behind.`,
		Example: `  scaffold new orders --run
  scaffold new billing --module github.com/you/billing --with http,sql --db mysql
  scaffold new mailer --with kafka,pool
  scaffold new . --callers kubernetes`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("new takes one directory, as in \"scaffold new orders --with http,sql\", and got %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: completeDir,
		RunE: job(func(cmd *cobra.Command, args []string) error {
			ctx, stdout := cmd.Context(), cmd.OutOrStdout()
			options.Dir = args[0]
			record, err := generate.New(ctx, options, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			fmt.Fprintf(stdout, "Wrote the service %s to %s, with %s.\n", record.Name, options.Dir, strings.Join(record.With, ", "))
			if work, _ := gotool.ForeignWorkspace(ctx, options.Dir); work != "" { // only advice
				fmt.Fprintf(stdout, "%s does not list it. Before you use the go command there, run \"go work use .\" or set GOWORK=off.\n", work)
			}
			if andRun {
				return dev.Run(ctx, options.Dir, stdout, cmd.ErrOrStderr())
			}
			printNextSteps(stdout, options.Dir)
			return nil
		}),
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Module, "module", "", "the module `PATH`; its last element names the service (default example.com/DIR)")
	flags.StringSliceVar(&options.With, "with", generate.Defaults, "the `LIST` of modules, with commas between; there are also\n"+strings.Join(generate.Modules[len(generate.Defaults):], ", "))
	flags.StringVar(&options.DB, "db", "", "the `DATABASE` for sql: "+choices(generate.Databases))
	flags.StringVar(&options.Callers, "callers", "", "the `KIND` of callers, which sets how long a stop waits for them:\n"+
		strings.Join(callerkind.Names(), ", ")+"\n(default auto with a registry, else kubernetes)")
	flags.StringVar(&options.Runtime, "runtime", "", "take the library from a checkout or a release, `PATH|VERSION`,\nand write no copy of it")
	flags.BoolVar(&andRun, "run", false, `then run the service, as "scaffold dev" does`)

	for flag, complete := range map[string]cobra.CompletionFunc{
		"module":  cobra.NoFileCompletions,
		"with":    completeModules,
		"db":      cobra.FixedCompletions(generate.Databases, cobra.ShellCompDirectiveNoFileComp),
		"callers": cobra.FixedCompletions(callerkind.Names(), cobra.ShellCompDirectiveNoFileComp),
		"runtime": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
	}
	return cmd
}

func choices(values []string) string {
	return values[0] + " (the default), " + strings.Join(values[1:], ", ")
}

// completeModules completes the last item of a list, with modules not yet in it.
func completeModules(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	head := typed[:strings.LastIndex(typed, ",")+1]
	var lists []string
	for _, module := range generate.Modules {
		if !slices.Contains(strings.Split(head, ","), module) && strings.HasPrefix(head+module, typed) {
			lists = append(lists, head+module)
		}
	}
	return lists, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func printNextSteps(w io.Writer, dir string) {
	// Under "go run" there is no scaffold on the PATH to suggest.
	self := shellWord(os.Args[0])
	if strings.Contains(os.Args[0], "go-build") {
		self = "go run ./cmd/scaffold"
	}
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	fmt.Fprintf(w, "\nRun it:   %s dev %s\nTest it:  go -C %[2]s test ./...\n", self, shellWord(dir))
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// shellWord quotes s, if need be, so that a printed command can be pasted.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
