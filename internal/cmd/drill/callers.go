package drill

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// maxInFlight keeps a frozen service from using up the drill's file descriptors.
const maxInFlight = 5000

// The kinds of failure that every protocol has. A protocol adds its own, such
// as "status 503".
const (
	refused  = "refused"  // nothing listens
	dropped  = "dropped"  // the connection ended without a whole answer
	timedOut = "timeout"  // no answer in time
	unlisted = "unlisted" // callers know of no replica
	overload = "overload" // not sent, because maxInFlight others have no answer yet
)

// A protocol makes calls of one kind. It is safe for concurrent use.
type protocol interface {
	// call makes the nth call to r, once, and waits for the answer. work says
	// whether a success leaves something for the handled query to list.
	call(ctx context.Context, r *replica, n int, id id) (work bool, err error)
	close()
}

// A rejection is an answer that is not the expected one.
type rejection struct{ kind, detail string }

func (r rejection) Error() string { return r.detail }

func kindOf(ctx context.Context, err error) string {
	if r, ok := errors.AsType[rejection](err); ok {
		return r.kind
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return refused
	case ctx.Err() != nil:
		return timedOut
	}
	return dropped
}

// callers send requests to the replicas that they know of, and count the outcomes.
type callers struct {
	view       *view
	ledger     *ledger
	restarting *atomic.Bool
	inFlight   atomic.Int64

	mu        sync.Mutex
	sent      int
	latencies map[bool][]time.Duration // of successes, by whether the restarts had begun
	failures  map[failure]int
	examples  map[bool]string // the first failure's text, by whether its replica was stopping
}

type failure struct {
	kind     string
	stopping bool // the replica had been signalled by the time it failed
}

func newCallers(v *view, l *ledger, restarting *atomic.Bool) *callers {
	return &callers{
		view: v, ledger: l, restarting: restarting,
		latencies: map[bool][]time.Duration{}, failures: map[failure]int{}, examples: map[bool]string{},
	}
}

// run sends until sending ends, then waits for the answers unless ctx ends too.
func (c *callers) run(ctx, sending context.Context, p protocol, rate float64, timeout time.Duration) {
	defer p.close()
	var calls sync.WaitGroup
	defer calls.Wait()
	pace(sending, rate, func(n int, due time.Time) {
		restarting := c.restarting.Load()
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			r, err := c.call(ctx, p, n)
			if err != nil {
				c.failed(failure{kindOf(ctx, err), r != nil && r.signalled.Load()}, err)
			} else {
				c.succeeded(restarting, time.Since(due))
			}
		})
	})
}

func (c *callers) call(ctx context.Context, p protocol, n int) (*replica, error) {
	defer c.inFlight.Add(-1)
	if c.inFlight.Add(1) > maxInFlight {
		return nil, rejection{overload, "too many requests had no answer yet"}
	}
	known := c.view.stale()
	if len(known) == 0 {
		return nil, rejection{unlisted, "the registry listed no replica"}
	}
	r := known[rand.IntN(len(known))]
	if r.exited() { // not dialled, because the port may be another program's by now
		return r, syscall.ECONNREFUSED
	}
	id := c.ledger.next()
	work, err := p.call(ctx, r, n, id)
	if work && err == nil {
		c.ledger.accepted(id)
	}
	return r, err
}

func (c *callers) succeeded(restarting bool, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent++
	c.latencies[restarting] = append(c.latencies[restarting], took)
}

func (c *callers) failed(f failure, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent++
	c.failures[f]++
	if c.examples[f.stopping] == "" {
		c.examples[f.stopping] = err.Error()
	}
}

// tally returns how many calls have ended, how many of them failed, and the
// first failure at a replica that was not stopping.
func (c *callers) tally() (sent, failed int, example string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.failures {
		failed += n
	}
	return c.sent, failed, c.examples[false]
}
