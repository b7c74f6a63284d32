package drill

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/usage"
)

// drillFlags are those that are not simply options of the drill.
type drillFlags struct {
	file, signal             string
	callerLag                time.Duration
	requestRate, messageRate float64
	json, dryRun             bool
}

// Command returns scaffold drill.
func Command() *cobra.Command {
	var (
		options Options
		given   drillFlags
	)
	cmd := &cobra.Command{
		Use:   "drill [DIR]",
		Short: "Restart replicas of a service under load, and count what is lost",
		Long: `Build the service in DIR (default: the current directory), start replicas of it on
the embedded servers, send them the requests and messages in DIR/drill.yaml, and
replace them one at a time. Callers keep a stale list and never retry.

Losses are counted from outside the service. If there is any, the exit status is 1,
and the likely cause and its cure are printed.`,
		Example: `  scaffold drill orders
  scaffold drill orders --caller-lag 30s              callers that are slow to notice
  scaffold drill orders --signal kill                 what a hard stop costs
  scaffold drill --command './server -port {port}'    any HTTP server`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: usage.CompleteDir,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			options.Dir = usage.Dir(args)
			options.Signal = Signal(strings.TrimPrefix(strings.ToLower(given.signal), "sig"))
			if !cmd.Flags().Changed("restarts") {
				options.Restarts = options.Replicas
			}
			return given.check(cmd, options)
		},
		RunE: usage.Job(func(cmd *cobra.Command, _ []string) (err error) {
			if options.File, err = given.readFile(cmd, options); err != nil {
				return err
			}
			if given.dryRun {
				options.File.Print(cmd.OutOrStdout())
				return nil
			}
			return runDrill(cmd, options, given.json)
		}),
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&options.Replicas, "replicas", 3, "keep `N` replicas running")
	flags.IntVar(&options.Restarts, "restarts", 0, "replace a replica `N` times (default: each once)")
	flags.StringVar(&given.signal, "signal", string(Term), "the `SIGNAL` that ends a replica: term or kill")
	flags.DurationVar(&given.callerLag, "caller-lag", 0, "the `TIME` for which callers keep a stale list (default: the file's)")
	flags.Float64Var(&given.requestRate, "request-rate", 0, "send `N` requests a second (default: the file's)")
	flags.Float64Var(&given.messageRate, "message-rate", 0, "send `N` messages a second (default: the file's)")
	flags.StringVar(&given.file, "file", "", "the drill `FILE` (default DIR/"+generate.DrillFile+")")
	flags.StringVar(&options.Command, "command", "", "drill the HTTP server that this `COMMAND` starts in DIR,\non 127.0.0.1 and the port in {port} or $PORT")
	flags.DurationVar(&options.Steady, "steady", 3*time.Second, "the `TIME` under load before the first restart")
	flags.DurationVar(&options.Timeout, "timeout", 90*time.Second, "the `TIME` to wait for a start, a stop, a query or a commit")
	flags.StringVar(&options.Logs, "logs", "", "keep the replicas' output and reports in `DIR`")
	flags.BoolVar(&given.json, "json", false, "print the result as JSON")
	flags.BoolVar(&given.dryRun, "dry-run", false, "print what would be sent, and start nothing")
	cmd.MarkFlagsMutuallyExclusive("json", "dry-run")
	signals := []string{string(Term), string(Kill)}
	usage.Complete(cmd, "signal", signals...)
	cobra.CheckErr(cmd.MarkFlagDirname("logs"))
	return cmd
}

func (f drillFlags) check(cmd *cobra.Command, o Options) error {
	switch {
	case o.Replicas < 1 || o.Replicas > 100:
		return errors.New("--replicas is from 1 to 100")
	case o.Restarts < 1 || o.Restarts > 1000:
		return errors.New("--restarts is from 1 to 1000")
	case o.Signal != Term && o.Signal != Kill:
		return fmt.Errorf("--signal: unknown value %q; choose from term, kill", f.signal)
	case f.callerLag < 0 || f.callerLag > MaxCallerLag:
		return errors.New("--caller-lag is from 0s to 1h")
	case !ValidRate(f.requestRate) || !ValidRate(f.messageRate):
		return fmt.Errorf("--request-rate and --message-rate are from 1 to %d, or 0 for none", MaxRate)
	case o.Steady <= 0 || o.Timeout <= 0:
		return errors.New("--steady and --timeout must be positive")
	case cmd.Flags().Changed("command") && strings.TrimSpace(o.Command) == "":
		return errors.New("--command is empty")
	}
	return nil
}

// readFile returns the drill file, with what the flags override.
func (f drillFlags) readFile(cmd *cobra.Command, o Options) (File, error) {
	file, err := ReadFile(cmp.Or(f.file, filepath.Join(o.Dir, generate.DrillFile)))
	if errors.Is(err, fs.ErrNotExist) && f.file == "" {
		if o.Command == "" {
			return file, fmt.Errorf("%w\nThat file says what to send. The least that it can hold:\n\n"+
				"version: 1\nhttp:\n  requests:\n    - path: /", err)
		}
		file, err = DefaultFile(), nil
	}
	if cmd.Flags().Changed("caller-lag") {
		file.CallerLag = f.callerLag
	}
	if cmd.Flags().Changed("request-rate") {
		file.HTTP.Rate = f.requestRate
	}
	if cmd.Flags().Changed("message-rate") {
		file.Kafka.Rate = f.messageRate
	}
	return file, err
}

func runDrill(cmd *cobra.Command, o Options, asJSON bool) error {
	result, err := Run(cmd.Context(), o, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if asJSON {
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetIndent("", "  ")
		if err := out.Encode(result); err != nil {
			return err
		}
	} else {
		fmt.Fprintln(cmd.OutOrStdout())
		result.Print(cmd.OutOrStdout())
	}
	if !result.Passed {
		return errors.New("the drill did not pass")
	}
	return nil
}
