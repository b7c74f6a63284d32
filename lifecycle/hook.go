package lifecycle

import (
	"context"
	"net"
	"time"
)

// A Stage says roughly when a step stops. The constants are in stop order,
// except that Consumer steps stop beside Registry and Server steps.
type Stage string

// The stages, with what stopping means in each.
const (
	Registry Stage = "registry" // withdraw the service's address; the wait follows
	Server   Stage = "server"   // accept no more, and finish what was accepted
	Consumer Stage = "consumer" // take no more, finish, and commit
	Worker   Stage = "worker"   // finish running and queued tasks
	Client   Stage = "client"   // flush, and wait for replies
	Store    Stage = "store"    // wait until unused, and close
	Monitor  Stage = "monitor"  // last, so that the stop can be watched

	// WithServer is for [Assign] and [Staged]: the Server stage, for an fx.Hook that has no
	// callers of its own and only keeps its place beside a server's.
	WithServer Stage = "with server"

	stageWait  Stage = "wait"  // the wait alone
	stagePlain Stage = "plain" // an fx.Hook that was given no stage
)

// A Hook is one step of the start and the stop. Name and Stage are required.
type Hook struct {
	// Name is unique in the app, and appears in logs, metrics and the report.
	Name  string
	Stage Stage

	// OnStart does the step's I/O. Its context is cancelled if the start is
	// given up. If it fails it must clean up, because OnStop is not called.
	OnStart func(context.Context) error

	// Check reports what would fail OnStart and can be known without a server, for
	// scaffold graph --check. It gets the steps as [Container.Steps] would give them,
	// with a placeholder for each Addr. Wrap config.ErrNotSet for a missing value.
	Check func(steps []Status) error

	// OnStop finishes the step's work. Its context is cancelled when the step
	// is forced; a moment later, the stop goes on without it.
	OnStop func(context.Context) error

	// Force is called when the step is forced, while OnStop may still be
	// running. It cancels work in flight and closes connections.
	Force func()

	// Timeout forces the step this long after OnStop began, if the deadline
	// has not done so.
	Timeout time.Duration

	// Reserve is the time that earlier steps must leave for this one. The
	// default is a share of shutdown.timeout.
	Reserve time.Duration

	// Lease is how long the step may take to stop before its work is given to
	// another replica, such as Kafka's rebalance timeout. It changes nothing in
	// the stop: scaffold graph --check reports a step that could outlast it.
	Lease time.Duration

	// Before and After name the steps that this one must stop before, and
	// after. They overrule stages.
	Before, After []string

	// Independent promises that the step uses no other, apart from those of
	// later stages and those that its constructor took. It then never waits
	// its turn in construction order, unless its constructor cannot be told.
	Independent bool

	// Only makes the app a job for this step: the start runs it and the steps that its
	// constructor took, with no limit unless startup.timeout is set, and the app then stops.
	Only bool

	// Work counts the step's work for metrics and the report. It is called
	// from any goroutine once the step has started. If it panics, or does not
	// return at once, the stop goes on and the step counts as failed.
	Work func() Work

	// Takes returns how long a request that a Server step accepts now may need.
	// The wait ends that long before the step would be forced.
	Takes func() time.Duration

	// Addr returns the address that the step listens on once it has started.
	// A registry announces that of a Server step.
	Addr func() net.Addr

	// Routes lists what a Server step serves, such as "GET /orders/{id}", for scaffold dev to suggest.
	Routes func() []string

	// Listens is the address that the step is set to listen on, such as ":8080".
	// scaffold graph --check reports two steps with one port.
	Listens string

	// TLS reports whether the step serves TLS at that address, once it has
	// started. A registry tells callers so.
	TLS func() bool

	// Lag is how long the callers of a Registry step may take to act on its withdrawal, however
	// they have behaved so far. The wait lasts at least that long, within shutdown.wait.max.
	Lag time.Duration

	// SetListed lets [Container.Withdraw] take a Registry step's announcement
	// down, and [Container.Restore] put it up again. It is called between
	// OnStart and OnStop, one call at a time.
	SetListed func(ctx context.Context, listed bool) error
}

// Work counts a step's requests, tasks or messages. When a step is forced,
// the report counts what was Running or Queued as abandoned. Work that has
// Failed is not also Finished, and any that fails during the stop makes that unclean.
type Work struct {
	Running, Queued     int64 // now
	Finished, Abandoned int64 // since the start
	Failed              int64 // since the start
	// Stalled is how long the step has had something to do, and not got on with it.
	Stalled time.Duration
}

type stoppingKey struct{}

// Stopping returns a channel that is closed when the work that ctx belongs to
// should wind down. Unlike ctx.Done, it is a request: ctx stays live, so the
// work can still save its place.
//
// Tasks and messages are told when the stop begins. Requests are told when the
// wait is over, and a goroutine from [Container.Go] when its step's turn comes.
// For any other context the channel is nil, and so never ready.
func Stopping(ctx context.Context) <-chan struct{} {
	ch, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	return ch
}

// WithStopping returns a context for which [Stopping] returns ch. It is for
// modules that hand contexts to users' code.
func WithStopping(ctx context.Context, ch <-chan struct{}) context.Context {
	return context.WithValue(ctx, stoppingKey{}, ch)
}
