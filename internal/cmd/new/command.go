// Package newcmd carries out scaffold new.
package newcmd

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/usage"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/cmd/dev"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// Command returns scaffold new.
func Command() *cobra.Command {
	var (
		options generate.Options
		runtime string
		andRun  bool
	)
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a new service",
		Long: `Write a service into DIR, which must be new, empty, or hold only .git: its settings,
tests, plan and deployment files, and code to begin with. With the default modules
that is a sample that takes orders, and with others one small example for each.
If that fails or is interrupted, nothing is left behind.`,
		Example: `  scaffold new orders --run
  scaffold new billing --module github.com/you/billing --with http,sql --db mysql
  scaffold new mailer --with kafka,pool --blank
  scaffold new . --callers kubernetes`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("new takes one directory, as in \"scaffold new orders --with http,sql\", and got %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: usage.CompleteDir,
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			ctx, stdout := cmd.Context(), cmd.OutOrStdout()
			options.Dir = args[0]
			record, err := write(ctx, options, runtime, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			fmt.Fprintf(stdout, "Wrote the service %s to %s, with %s.\n", record.Name, options.Dir, strings.Join(record.With, ", "))
			if work, _ := gotool.ForeignWorkspace(ctx, options.Dir); work != "" { // only advice
				fmt.Fprintf(stdout, "%s does not list it. Before you use the go command there, run \"go work use .\" or set GOWORK=off.\n", work)
			}
			if andRun {
				return dev.Run(ctx, dev.Options{Dirs: []string{options.Dir}}, stdout, cmd.ErrOrStderr())
			}
			printNextSteps(stdout, options.Dir)
			return nil
		}),
	}

	options.Fresh = true
	others := catalog.Optional().Where(func(m *catalog.Module) bool { return !m.Default })
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Module, "module", "", "the module `PATH`; its last element names the service (default example.com/DIR)")
	flags.StringSliceVar(&options.With, "with", catalog.Defaults().Names(), "the `LIST` of modules, with commas between; there are also\n"+strings.Join(others.Names(), ", "))
	flags.StringVar(&options.DB, "db", "", "the `DATABASE` for sql: "+usage.Choices(catalog.Databases))
	flags.StringVar(&options.Callers, "callers", "", "the `KIND` of callers, which sets how long a stop waits for them:\n"+
		strings.Join(callerkind.Names(), ", ")+"\n(default auto with a registry, else kubernetes)")
	flags.BoolVar(&options.Blank, "blank", false, "write no sample and no examples")
	flags.StringVar(&runtime, "runtime", "", "take the library from a checkout or a release, `PATH|VERSION`,\nand write no copy of it")
	flags.BoolVar(&andRun, "run", false, `then run the service, as "scaffold dev" does`)
	usage.Complete(cmd, "module")
	usage.Complete(cmd, "db", catalog.Databases...)
	usage.Complete(cmd, "callers", callerkind.Names()...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("with", completeModules))
	cobra.CheckErr(cmd.MarkFlagDirname("runtime"))
	return cmd
}

// completeModules completes the last item of a list, with modules not yet in it.
func completeModules(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	head := typed[:strings.LastIndex(typed, ",")+1]
	var lists []string
	for _, module := range catalog.Optional().Names() {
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
