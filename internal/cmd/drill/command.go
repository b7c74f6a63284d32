package drill

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/usage"
)

// drillFlags are those that are not simply options of the drill.
type drillFlags struct {
	file, signal, callers    string
	html, junit              string
	faults, clients          []string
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
replace them one at a time. Callers keep a stale list, as the service's --callers
says, and never retry.

Losses are counted from outside the service. If there is any, the exit status is 1,
and the likely cause and its cure are printed.`,
		Example: `  scaffold drill orders
  scaffold drill orders --quick                       no slow or rare callers
  scaffold drill orders --quick --faults all          backends that fail too
  scaffold drill orders --from main --html drill.html a deploy of your change, drawn
  scaffold drill orders --signal kill                 what a hard stop costs
  scaffold drill --command './server -port {port}'    any HTTP server`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: usage.CompleteDir,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			options.Dir = usage.Dir(args)
			options.Signal = Signal(strings.TrimPrefix(strings.ToLower(given.signal), "sig"))
			if !cmd.Flags().Changed("seed") {
				options.Seed = rand.Uint64N(1_000_000)
			}
			return cmp.Or(given.check(cmd, options), given.parseLists(&options))
		},
		RunE: usage.Job(func(cmd *cobra.Command, _ []string) (err error) {
			if options.File, err = given.readFile(cmd, options); err != nil {
				return given.giveUp(err)
			}
			if options.CallerCache, err = given.callerCache(options); err != nil {
				return given.giveUp(err)
			}
			if given.dryRun {
				options.File.Print(cmd.OutOrStdout())
				return nil
			}
			return given.run(cmd, options)
		}),
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.Quick, "quick", false, "have one steady caller, and none with a cache, so that stops are short")
	flags.IntVar(&options.Replicas, "replicas", 3, "keep `N` replicas running")
	flags.IntVar(&options.Restarts, "restarts", 0, "replace a replica `N` times (default: each once, or once for each fault)")
	flags.StringVar(&given.signal, "signal", string(Term), "the `SIGNAL` that ends a replica: term or kill")
	flags.StringSliceVar(&given.faults, "faults", nil, "the `LIST` of what goes wrong: all, together, kill, a backend, cut,\nfreeze, slow, or as in kafka:freeze")
	flags.DurationVar(&options.FaultTime, "fault-time", 3*time.Second, "the longest `TIME` for which a backend fails")
	flags.Uint64Var(&options.Seed, "seed", 0, "repeat the schedule of the drill that printed `N`")
	flags.StringVar(&options.From, "from", "", "begin at this git `REVISION`, and roll to the working tree")
	flags.StringArrayVar(&options.Beside, "beside", nil, "also run the service in `DIR`, for this one to call")
	flags.StringArrayVar(&given.clients, "client", nil, "point a client at a service that runs, as `NAME=HOST:PORT`")
	flags.BoolVar(&options.LongLived, "long-lived", false, "keep one more replica throughout, and watch it for growth")
	flags.StringVar(&given.callers, "callers", "", "the `KIND` of callers, as for new (default: the service's)")
	flags.DurationVar(&given.callerLag, "caller-lag", 0, "the `TIME` for which callers keep a stale list (default: the file's)")
	flags.Float64Var(&given.requestRate, "request-rate", 0, "send `N` requests a second (default: the file's)")
	flags.Float64Var(&given.messageRate, "message-rate", 0, "send `N` messages a second (default: the file's)")
	flags.StringVar(&given.file, "file", "", "the drill `FILE` (default DIR/"+generate.DrillFile+")")
	flags.StringVar(&options.Command, "command", "", "drill the HTTP server that this `COMMAND` starts in DIR,\non 127.0.0.1 and the port in {port} or $PORT")
	flags.DurationVar(&options.Steady, "steady", 3*time.Second, "the `TIME` under load before the first restart")
	flags.DurationVar(&options.Timeout, "timeout", 90*time.Second, "the `TIME` to wait for a start, a stop, a query or a commit")
	flags.StringVar(&options.Logs, "logs", "", "keep the replicas' output and reports in `DIR`")
	flags.StringVar(&given.html, "html", "", "draw the drill in `FILE`")
	flags.StringVar(&given.junit, "junit", "", "write the verdict to `FILE`, for CI")
	flags.BoolVar(&given.json, "json", false, "print the result as JSON")
	flags.BoolVar(&given.dryRun, "dry-run", false, "print what would be sent, and start nothing")
	cmd.MarkFlagsMutuallyExclusive("json", "dry-run")
	for _, other := range []string{"from", "beside", "client"} {
		cmd.MarkFlagsMutuallyExclusive("command", other)
	}
	cmd.MarkFlagsMutuallyExclusive("from", "long-lived")
	usage.Complete(cmd, "callers", callerkind.Names()...)
	signals := []string{string(Term), string(Kill)}
	usage.Complete(cmd, "signal", signals...)
	cobra.CheckErr(cmd.MarkFlagDirname("logs"))
	return cmd
}

func (f drillFlags) check(cmd *cobra.Command, o Options) error {
	switch {
	case o.Replicas < 1 || o.Replicas > 100:
		return errors.New("--replicas is from 1 to 100")
	case cmd.Flags().Changed("restarts") && o.Restarts < 1 || o.Restarts > 1000:
		return errors.New("--restarts is from 1 to 1000")
	case o.Signal != Term && o.Signal != Kill:
		return fmt.Errorf("--signal: unknown value %q; choose from term, kill", f.signal)
	case f.callerLag < 0 || f.callerLag > MaxCallerLag:
		return errors.New("--caller-lag is from 0s to 1h")
	case !ValidRate(f.requestRate) || !ValidRate(f.messageRate):
		return fmt.Errorf("--request-rate and --message-rate are from 1 to %d, or 0 for none", MaxRate)
	case o.Steady <= 0 || o.Timeout <= 0 || o.FaultTime <= 0:
		return errors.New("--steady, --timeout and --fault-time must be positive")
	case f.callers != "" && callerkind.Named(f.callers).Name == "":
		return usage.OneOf("--callers", f.callers, callerkind.Names())
	case cmd.Flags().Changed("from") && o.From == "":
		return errors.New("--from is empty")
	case cmd.Flags().Changed("command") && strings.TrimSpace(o.Command) == "":
		return errors.New("--command is empty")
	}
	for _, file := range []string{f.html, f.junit} {
		if dir, err := os.Stat(filepath.Dir(file)); err != nil || !dir.IsDir() {
			return fmt.Errorf("there is no directory to write %s in", file)
		}
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory; give a file", file)
		}
	}
	return nil
}

func (f drillFlags) parseLists(o *Options) (err error) {
	o.Clients = map[string]string{}
	for _, client := range f.clients {
		name, addrs, _ := strings.Cut(client, "=")
		if name == "" || !strings.Contains(addrs, ":") {
			return fmt.Errorf("--client is %q; want NAME=HOST:PORT", client)
		}
		o.Clients[name] = addrs
	}
	if o.Faults, err = ParseFaults(f.faults); err == nil && o.Command != "" && slices.ContainsFunc(f.faults, func(item string) bool { return item != "kill" && item != "together" }) {
		return errors.New("--command starts no servers, so its faults are together and kill")
	}
	return err
}

// callerCache follows --callers, or else what the service was generated for.
func (f drillFlags) callerCache(o Options) (time.Duration, error) {
	if f.callers == "" && o.Command == "" {
		record, err := generate.ReadRecord(o.Dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		f.callers = record.Callers
	}
	return callerkind.Named(f.callers).Cache.Duration(), nil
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
	if f.callers != "" {
		file.CallerLag = callerkind.Named(f.callers).Lag.Duration()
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

func (f drillFlags) run(cmd *cobra.Command, o Options) error {
	result, err := Run(cmd.Context(), o, cmd.ErrOrStderr())
	if err != nil {
		return f.giveUp(err)
	}
	saveErr := save(f.junit, func(w io.Writer) error { return writeJUnit(w, result, nil) })
	if f.json {
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetIndent("", "  ")
		err = out.Encode(result)
	} else {
		fmt.Fprintln(cmd.OutOrStdout())
		result.Print(cmd.OutOrStdout())
	}
	if !result.Passed {
		err = errors.New("the drill did not pass")
	}
	return errors.Join(err, saveErr, save(f.html, result.WriteHTML))
}

// giveUp leaves no file that still shows an earlier drill's verdict.
func (f drillFlags) giveUp(cause error) error {
	if f.dryRun {
		return cause
	}
	return errors.Join(cause,
		save(f.junit, func(w io.Writer) error { return writeJUnit(w, Result{}, cause) }),
		save(f.html, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "<!doctype html>\n<meta charset=\"utf-8\">\n<h1>The drill could not be carried out</h1>\n<pre>%s</pre>\n", html.EscapeString(cause.Error()))
			return err
		}))
}

func save(file string, write func(io.Writer) error) error {
	if file == "" {
		return nil
	}
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	return os.WriteFile(file, text.Bytes(), 0o666)
}
