// Package drill restarts the replicas of a service under load, and counts from
// outside what that lost.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/sys/progress"
)

// A Signal is how a restart ends a replica.
type Signal string

// The signals that a drill can send.
const (
	Term Signal = "term"
	Kill Signal = "kill"
)

func (s Signal) os() os.Signal {
	if s == Kill {
		return os.Kill
	}
	return syscall.SIGTERM
}

// Options say what to drill, and how hard.
type Options struct {
	Dir     string
	Command string // a shell command that starts a server, in the place of the service in Dir
	File    File

	Replicas, Restarts int
	Signal             Signal
	// Steady is how long the load runs before the first restart.
	Steady time.Duration
	// Timeout is how long a start, a stop, a query or a partition may stand still.
	Timeout time.Duration
	// Logs, if set, is a directory to keep the replicas' output and reports in.
	Logs string
}

// Run carries out a drill, and reports its progress to log. An error means that
// it could not be carried out; losses are in the result. When Run returns, every
// process that it started has ended.
func Run(ctx context.Context, o Options, log io.Writer) (result Result, err error) {
	if o.Logs == "" {
		if o.Logs, err = os.MkdirTemp("", "scaffold-drill-"); err != nil {
			return Result{}, err
		}
		defer os.RemoveAll(o.Logs)
	}
	if o.Logs, err = filepath.Abs(o.Logs); err != nil {
		return Result{}, err
	}
	if err := os.MkdirAll(o.Logs, 0o777); err != nil {
		return Result{}, err
	}
	subject, err := openSubject(ctx, o, log)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, subject.close()) }()
	if err := subject.suits(o.File); err != nil {
		return Result{}, err
	}

	ctx, abort := context.WithCancelCause(ctx)
	d := newDrill(o, subject, log, abort)
	defer d.close()
	if err := d.run(ctx); err != nil {
		return Result{}, cmp.Or(context.Cause(ctx), err)
	}
	return d.result(), nil
}

// A drill is one run. Its methods are called by one goroutine.
type drill struct {
	Options
	subject *subject
	log     io.Writer
	abort   context.CancelCauseFunc

	fleet      *fleet
	registry   registry
	view       *view
	ledger     *ledger
	callers    *callers
	grpc       *grpcCalls // nil without calls
	broker     *broker    // nil without messages,
	offsets    *offsets   // and so is this
	restarting atomic.Bool
	background sync.WaitGroup

	serving []*replica // oldest first
	record  record
}

// A record is what a drill saw, besides what its callers and its ledger hold.
type record struct {
	loadTime   time.Duration
	stops      []Stop
	restarts   int
	cutShort   *Finding // why there were fewer restarts than asked for
	unsent     int      // messages that Kafka did not acknowledge
	whyUnsent  error
	positions  map[partition]position // at the very end
	handled    map[id]int             // nil without the query
	violations []Violation
}

func newDrill(o Options, s *subject, log io.Writer, abort context.CancelCauseFunc) *drill {
	d := &drill{Options: o, subject: s, log: log, abort: abort, ledger: newLedger(), view: &view{lag: o.File.CallerLag}}
	d.registry = registryFor(s, "drill-"+d.ledger.prefix)
	d.callers = newCallers(d.view, d.ledger, &d.restarting)
	d.fleet = &fleet{
		subject: s, settings: d.registry.settings, fileSettings: o.File.Settings, serves: o.File.sendsRequests(), readyPath: o.File.HTTP.Ready,
		logs: o.Logs, timeout: o.Timeout, abort: abort, ports: map[int]bool{},
	}
	return d
}

func (d *drill) close() {
	d.abort(nil)
	d.fleet.close()
	d.background.Wait()
	d.registry.close()
	if d.broker != nil {
		d.broker.client.Close()
	}
}

func (d *drill) run(ctx context.Context) error {
	if err := d.step("Starting the replicas", func() error { return d.start(ctx) }); err != nil {
		return err
	}
	endLoad := d.startLoad(ctx)
	if err := d.step("Steady load", func() error { return d.steady(ctx) }); err != nil {
		return err
	}
	d.restarting.Store(true)
	for d.record.restarts < d.Restarts && d.record.cutShort == nil {
		d.record.restarts++
		title := fmt.Sprintf("Restart %d of %d", d.record.restarts, d.Restarts)
		if err := d.step(title, func() error { return d.restart(ctx) }); err != nil {
			return err
		}
	}
	return d.step("Finishing and counting", func() error {
		endLoad()
		return d.finish(ctx)
	})
}

// step shows its progress, with the counts so far.
func (d *drill) step(title string, do func() error) error {
	return progress.Step(d.log, title, func(note func(string)) error {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func() {
			for sleep(ctx, 100*time.Millisecond) {
				if sent, failed, _ := d.callers.tally(); sent > 0 {
					note(fmt.Sprintf("%d requests, %d failed", sent, failed))
				}
			}
		}()
		return do()
	})
}

func (d *drill) start(ctx context.Context) (err error) {
	if d.File.sendsMessages() {
		if d.broker, err = dialBroker(d.subject.servers["kafka.brokers"], d.File.Kafka.Messages); err != nil {
			return err
		}
		if err := d.broker.refuseStrangers(); err != nil {
			return err
		}
	}
	d.background.Go(func() { d.view.follow(ctx, d.registry, d.fleet) })
	for range d.Replicas {
		if err := d.add(ctx); err != nil {
			return err
		}
	}
	d.view.catchUp()
	if d.registry.name != orchestrator.name {
		sleep(ctx, d.File.CallerLag) // replicas that call each other have to hear of each other too
	}
	if d.File.sendsCalls() {
		if d.grpc, err = newGRPCCalls(ctx, d.File.GRPC, d.serving[0]); err != nil {
			return err
		}
	}
	// A mistake in a query should not wait for the end of a long drill.
	for key, q := range d.File.queries() {
		if _, err := d.ask(ctx, key, q); err != nil {
			return err
		}
	}
	if d.broker == nil {
		return nil
	}
	groups, err := d.broker.awaitConsumers(ctx, d.Timeout)
	if err != nil {
		return err
	}
	d.offsets = newOffsets(func() (map[partition]position, error) { return d.broker.positions(groups) }, &d.restarting)
	d.background.Go(func() { d.offsets.follow(ctx) })
	return nil
}

// add starts a replica, and waits for the registry to list it.
func (d *drill) add(ctx context.Context) error {
	r, err := d.fleet.start(ctx)
	if err != nil {
		return err
	}
	d.serving = append(d.serving, r)
	var listed []*replica
	if !await(ctx, d.Timeout, func() bool {
		listed, err = d.view.latest()
		return slices.Contains(listed, r)
	}) {
		return cmp.Or(err, r.failure(fmt.Sprintf("was not listed in %s as %s after %s", d.registry.name, r.addr, d.Timeout)))
	}
	return nil
}

// startLoad returns a function that ends the load, and waits for its last answers.
func (d *drill) startLoad(ctx context.Context) (end func()) {
	sending, stop := context.WithCancel(ctx)
	began := time.Now()
	var senders sync.WaitGroup
	if load := d.File.HTTP; d.File.sendsRequests() {
		senders.Go(func() { d.callers.run(ctx, sending, newHTTPCalls(load.Requests), load.Rate, load.Timeout) })
	}
	if load := d.File.GRPC; d.File.sendsCalls() {
		senders.Go(func() { d.callers.run(ctx, sending, d.grpc, load.Rate, load.Timeout) })
	}
	if d.broker != nil {
		senders.Go(func() { d.record.unsent, d.record.whyUnsent = d.broker.produce(sending, d.File.Kafka, d.ledger) })
	}
	d.background.Go(senders.Wait)
	return func() {
		stop()
		d.record.loadTime = time.Since(began)
		// A replica that is signalled after its callers have fallen silent waits its
		// maximum for them. One that is withdrawn as they do sees them leave.
		if !d.subject.callsServices {
			for _, r := range d.serving {
				d.background.Go(func() { r.withdraw(ctx) })
			}
		}
		senders.Wait()
	}
}

// steady lets the load run, and refuses a drill in which no request can succeed.
func (d *drill) steady(ctx context.Context) error {
	if !sleep(ctx, d.Steady) {
		return ctx.Err()
	}
	if sent, failed, example := d.callers.tally(); sent > 0 && failed == sent {
		return fmt.Errorf("every request failed before any restart; correct the requests in the drill file. The first: %s", example)
	}
	return nil
}

// restart replaces the oldest replica as a rolling update does, new one first,
// and waits until callers have noticed and every partition moves again.
func (d *drill) restart(ctx context.Context) error {
	if err := d.add(ctx); err != nil {
		return err
	}
	old := d.serving[0]
	d.serving = d.serving[1:]
	d.record.stops = append(d.record.stops, d.fleet.stop(ctx, old, d.Signal))

	forgotten := func() bool { return !slices.Contains(d.view.stale(), old) }
	if d.File.hasCallers() && !await(ctx, d.File.CallerLag+d.Timeout, forgotten) {
		d.record.cutShort = stillListed(old.number, d.registry.name, d.Timeout)
	} else if d.offsets != nil && !d.offsets.resume(ctx, d.Timeout) {
		d.record.cutShort = stuckConsumers(d.Timeout)
	}
	return ctx.Err()
}

// finish stops the last replicas gracefully once they have consumed everything,
// so that the queries see a service at rest.
func (d *drill) finish(ctx context.Context) (err error) {
	if d.offsets != nil && d.record.cutShort == nil {
		d.offsets.catchUp(ctx, d.Timeout) // if not, the final positions show it
	}
	last := make([]Stop, len(d.serving))
	var stopping sync.WaitGroup
	for i, r := range d.serving {
		stopping.Go(func() {
			last[i] = d.fleet.stop(ctx, r, Term)
			last[i].Final = true
		})
	}
	stopping.Wait()
	d.record.stops = append(d.record.stops, last...)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if d.offsets != nil {
		if d.record.positions, err = d.offsets.read(); err != nil {
			return fmt.Errorf("read Kafka's offsets: %w", err)
		}
		if len(d.ledger.messages) == 0 {
			return errors.Join(errors.New("no message could be sent to Kafka"), d.record.whyUnsent)
		}
	}
	return d.inspect(ctx)
}

// inspect runs the file's queries.
func (d *drill) inspect(ctx context.Context) error {
	if d.File.Handled != nil {
		rows, err := d.ask(ctx, "handled", *d.File.Handled)
		if err != nil {
			return err
		}
		if d.record.handled, err = d.ledger.countHandled(rows); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.File.Never)) {
		rows, err := d.ask(ctx, "never: "+name, d.File.Never[name])
		if err != nil {
			return err
		}
		v := Violation{Name: name, Rows: len(rows)}
		if len(rows) > 0 {
			v.First = strings.Join(rows[0], " ")
		}
		d.record.violations = append(d.record.violations, v)
	}
	return nil
}

func (d *drill) ask(ctx context.Context, key string, q Query) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	rows, err := d.subject.rows(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("%s, in the drill file: %w", key, err)
	}
	return rows, nil
}
