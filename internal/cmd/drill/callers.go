package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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

// callers send requests to the replicas that they know of, and keep the outcomes.
type callers struct {
	all        []Caller
	view       *view
	ledger     *ledger
	restarting *atomic.Bool
	inFlight   atomic.Int64

	mu       sync.Mutex
	outcomes []outcome
	failed   int
	failedAt time.Duration // the latest
	example  string        // the first failure's text
}

// An outcome is how one call ended.
type outcome struct {
	due, took       time.Duration
	caller, replica int    // the replica's number, or 0
	step            string // that serves it in a service of ours
	kind, detail    string // of a failure
	stopping        bool   // the replica had been signalled by the time it ended
	restarting      bool   // the restarts had begun
	explained       bool   // by a fault; set for the result
}

// A load is the calls of one protocol.
type load struct {
	step    string
	rate    float64
	timeout time.Duration
	open    func(agent string) protocol
}

// run sends until sending ends, then waits for the answers unless ctx ends too. The steady callers share the rate.
func (c *callers) run(ctx, sending context.Context, l load) {
	var calls sync.WaitGroup
	var protocols []protocol
	var steady []int
	send := func(caller, n int, due time.Time, to *replica) {
		o := outcome{due: c.ledger.clock.at(due), caller: caller, step: l.step, restarting: c.restarting.Load()}
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, l.timeout)
			defer cancel()
			if err := c.call(ctx, protocols[caller], n, to); err != nil {
				o.kind, o.detail = kindOf(ctx, err), err.Error()
			}
			if o.took = time.Since(due); to != nil {
				o.replica, o.stopping = to.number, to.signalled.Load()
			}
			c.note(o)
		})
	}
	for i := range c.all {
		protocols = append(protocols, l.open(fmt.Sprint("scaffold-drill/", i+1)))
		defer protocols[i].close()
	}
	defer calls.Wait()
	for i, caller := range c.all {
		if !caller.Rare {
			steady = append(steady, i)
			continue
		}
		calls.Go(func() {
			turns := rota{called: map[*replica]time.Duration{}}
			for n := 0; sleep(sending, 50*time.Millisecond); {
				if to := turns.next(c.view.knownTo(caller), c.ledger.clock.now()); to != nil {
					send(i, n, time.Now(), to)
					n++
				}
			}
		})
	}
	pace(sending, l.rate, func(n int, due time.Time) {
		var to *replica
		caller := steady[n%len(steady)]
		if known := c.view.knownTo(c.all[caller]); len(known) > 0 {
			to = known[rand.IntN(len(known))]
		}
		send(caller, n/len(steady), due, to)
	})
}

func (c *callers) call(ctx context.Context, p protocol, n int, r *replica) error {
	defer c.inFlight.Add(-1)
	switch {
	case c.inFlight.Add(1) > maxInFlight:
		return rejection{overload, "too many requests had no answer yet"}
	case r == nil:
		return rejection{unlisted, "the registry listed no replica"}
	case r.exited(): // not dialled, because the port may be another program's by now
		return syscall.ECONNREFUSED
	}
	id := c.ledger.next()
	work, err := p.call(ctx, r, n, id)
	if work || err != nil {
		c.ledger.answered(id, err == nil)
	}
	return err
}

func (c *callers) note(o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outcomes = append(c.outcomes, o); o.kind != "" {
		c.failed, c.failedAt, c.example = c.failed+1, o.due+o.took, cmp.Or(c.example, o.detail)
	}
}

// remember reports whether any caller still has the replica in its list.
func (c *callers) remember(r *replica) bool {
	return slices.ContainsFunc(c.all, func(caller Caller) bool { return slices.Contains(c.view.knownTo(caller), r) })
}

func (c *callers) lastFailure() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failedAt
}

// tally returns how many calls have ended, how many of them failed, and the first failure.
func (c *callers) tally() (sent, failed int, example string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.outcomes), c.failed, c.example
}
