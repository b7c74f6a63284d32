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
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/sys/progress"
	"github.com/lastcall/lastcall/modules/devstack"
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

	From   string   // a git revision that the replicas begin at
	Beside []string // the directories of services to run one replica of
	// Clients are the addresses of other services, by the name of the client that calls each.
	Clients map[string]string

	Replicas int
	Restarts int // 0 replaces each replica, and tries each fault
	Signal   Signal
	// CallerCache is how long the slowest callers keep a list.
	CallerCache time.Duration
	Quick       bool // leaves those out, and rare ones
	LongLived   bool // one more replica serves throughout, and is watched for growth
	Faults      Faults
	FaultTime   time.Duration // the longest that one lasts
	Seed        uint64        // decides the faults' schedule, and when caches expire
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
	programs := new(cast)
	defer func() { err = errors.Join(err, programs.close()) }()
	if err := programs.open(ctx, o, log); err != nil {
		return Result{}, err
	}
	if err := programs.subject.suits(o); err != nil {
		return Result{}, err
	}

	ctx, abort := context.WithCancelCause(ctx)
	d := newDrill(o, programs, log, abort)
	defer d.close()
	if err := d.run(ctx); err != nil {
		return Result{}, cmp.Or(context.Cause(ctx), err)
	}
	return d.result(), nil
}

// A drill is one run. Its methods are called by one goroutine.
type drill struct {
	Options
	*cast
	clock clock
	log   io.Writer
	abort context.CancelCauseFunc

	fleet      *fleet
	others     []*fleet // for the services beside it
	proxies    proxies
	rounds     []round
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
	elder   *replica   // the long-lived one, or nil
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
	handled    map[id]handling        // nil without the query
	order      []id
	earlier    map[[2]string]int // the rows that each never query had before the load
	faults     []Fault
	untried    []string
	samples    samples // of the long-lived replica
	losses     []loss
	violations []Violation
}

func newDrill(o Options, programs *cast, log io.Writer, abort context.CancelCauseFunc) *drill {
	d := &drill{Options: o, cast: programs, log: log, abort: abort, ledger: newLedger(), proxies: proxies{}}
	d.clock = d.ledger.clock
	d.view = &view{clock: d.clock}
	d.registry = registryFor(d.subject, "drill-"+d.ledger.prefix)
	d.callers = &callers{view: d.view, ledger: d.ledger, restarting: &d.restarting}
	d.fleet = d.newFleet("replica", d.registry)
	d.fleet.fileSettings, d.fleet.serves, d.fleet.readyPath = o.File.Settings, o.File.sendsRequests(), o.File.HTTP.Ready
	for name, addrs := range o.Clients {
		d.fleet.settings["client."+name+".addrs"], d.fleet.settings["client."+name+".registry"] = addrs, ""
	}
	return d
}

func (d *drill) newFleet(name string, r registry) *fleet {
	return &fleet{clock: d.clock, name: name, settings: r.settings, logs: d.Logs, timeout: d.Timeout, abort: d.abort, ports: map[int]bool{}}
}

// plan puts the proxies in place, and makes every choice that the seed decides.
func (d *drill) plan() error {
	if len(d.Faults.Outages) > 0 {
		detour, err := d.proxies.detour(d.subject.servers)
		if err != nil {
			return err
		}
		maps.Copy(d.fleet.settings, detour)
	}
	outages, err := d.Faults.on(d.proxies.backends())
	if err != nil {
		return err
	}
	var left int
	d.rounds, left = schedule(d.Options, outages, rand.New(rand.NewPCG(d.Seed, 0)))
	if d.File.hasCallers() {
		d.callers.all, d.record.untried = roster(d.Options, rand.New(rand.NewPCG(d.Seed, 1)))
	}
	switch {
	case len(outages) == 0 && len(d.subject.servers) > 0 && len(d.Faults.Outages) == 0:
		d.record.untried = append(d.record.untried, "failing backends (--faults all)")
	case len(d.Faults.Outages) > 0 && d.subject.servers["sql.dsn"] != "" && d.proxies[devstack.SQL] == nil:
		d.record.untried = append(d.record.untried, "a failing database, since it is not reached over TCP")
	}
	if left > 0 {
		d.record.untried = append(d.record.untried, count(left, "fault")+", for lack of restarts")
	}
	return nil
}

func (d *drill) close() {
	d.abort(nil)
	for _, f := range append(d.others, d.fleet) {
		f.close()
	}
	d.background.Wait()
	for _, p := range d.proxies {
		p.Close()
	}
	d.registry.close()
	if d.broker != nil {
		d.broker.client.Close()
	}
}

func (d *drill) run(ctx context.Context) error {
	if err := d.plan(); err != nil {
		return err
	}
	if err := d.step("Starting the replicas", func() error { return d.start(ctx) }); err != nil {
		return err
	}
	endLoad := d.startLoad(ctx)
	if err := d.step("Steady load", func() error { return d.steady(ctx) }); err != nil {
		return err
	}
	d.restarting.Store(true)
	for _, r := range d.rounds {
		if d.record.cutShort != nil {
			break
		}
		d.record.restarts++
		title := fmt.Sprintf("Restart %d of %d%s", d.record.restarts, len(d.rounds), r)
		if err := d.step(title, func() error { return d.restart(ctx, r) }); err != nil {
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
		// The replicas of a drill that was broken off stay members until their sessions time out.
		if !await(ctx, min(d.Timeout, 50*time.Second), func() bool { err = d.broker.refuseStrangers(); return err == nil }) {
			return err
		}
	}
	d.noteEarlierRows(ctx)
	for _, s := range d.beside {
		r := registryFor(s, "drill-"+d.ledger.prefix)
		r.close()
		f := d.newFleet(s.name, r)
		d.others = append(d.others, f)
		if _, err := f.start(ctx, s); err != nil {
			return err
		}
	}
	d.background.Go(func() { d.view.follow(ctx, d.registry, d.fleet) })
	if err := d.startReplicas(ctx); err != nil {
		return err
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
	if err := d.rehearse(ctx); err != nil {
		return err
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

// startLoad returns a function that ends the load, and waits for its last answers.
func (d *drill) startLoad(ctx context.Context) (end func()) {
	sending, stop := context.WithCancel(ctx)
	began := time.Now()
	var senders sync.WaitGroup
	if l := d.File.HTTP; d.File.sendsRequests() {
		open := func(agent string) protocol { return newHTTPCalls(l.Requests, agent) }
		senders.Go(func() { d.callers.run(ctx, sending, load{"http", l.Rate, l.Timeout, open}) })
	}
	if l := d.File.GRPC; d.File.sendsCalls() {
		senders.Go(func() { d.callers.run(ctx, sending, load{"grpc", l.Rate, l.Timeout, d.grpc.as}) })
	}
	if d.elder != nil {
		d.record.samples = samples{}
		senders.Go(func() { d.record.samples.follow(sending, d.elder) })
	}
	if d.broker != nil {
		senders.Go(func() { d.record.unsent, d.record.whyUnsent = d.broker.produce(sending, d.File.Kafka, d.ledger) })
	}
	d.background.Go(senders.Wait)
	return func() {
		if d.elder != nil {
			d.serving = append(d.serving, d.elder)
		}
		d.withdraw(ctx)
		stop()
		d.record.loadTime = time.Since(began)
		senders.Wait()
	}
}

// withdraw takes the last replicas out while callers go on. A replica whose callers
// fall silent before that would wait its maximum for them, and not see them leave.
func (d *drill) withdraw(ctx context.Context) {
	if d.subject.takes("client") || !d.subject.lastcall { // its consumers may need its own replicas to stay listed
		return
	}
	d.view.hold(true)
	var all sync.WaitGroup
	for _, r := range d.serving {
		all.Go(func() { r.withdraw(ctx) })
	}
	sleep(ctx, time.Second)
	d.background.Go(all.Wait)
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

// finish stops the last replicas gracefully once they have consumed everything,
// so that the queries see a service at rest.
func (d *drill) finish(ctx context.Context) (err error) {
	if d.offsets != nil && d.record.cutShort == nil {
		d.offsets.catchUp(ctx, d.Timeout) // if not, the final positions show it
	}
	if d.record.cutShort == nil {
		d.settle(ctx)
	}
	d.record.stops = append(d.record.stops, d.stopAll(ctx, d.serving, Term, 0)...)
	for _, f := range d.others { // so that they leave their groups
		for _, r := range f.all() {
			r.signalled.Store(true)
			r.process.Signal(os.Interrupt)
			d.background.Go(func() {
				if sleep(ctx, time.Second) {
					r.process.Signal(os.Interrupt) // a second one skips the wait
				}
			})
			await(ctx, d.Timeout, r.exited)
		}
	}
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
