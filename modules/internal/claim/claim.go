// Package claim lets replicas agree, through a store that they share, which of them does something.
package claim

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"
)

// A Request asks for a claim, or to keep one.
type Request struct {
	Name, Holder string
	// Due, unless it is 0, is a time in Unix milliseconds for which the claim is given only once.
	Due  int64
	Term time.Duration // after which the claim lapses, unless it is renewed
}

// An Answer is what has come of a request.
type Answer int

// The answers.
const (
	Busy  Answer = iota // another has the claim now
	Taken               // the holder has it
	Done                // it has been given for that due time, or a later one
)

// A Store keeps claims by its own clock. Each call is safe to repeat.
type Store interface {
	Take(ctx context.Context, r Request) (Answer, error)
	Renew(ctx context.Context, r Request) (kept bool, err error)
	Release(ctx context.Context, r Request) error
}

// A Source is a store that the app has, under its step's name. Open prepares it.
type Source struct {
	Name string
	Open func(context.Context) (Store, error)
}

// Offer offers the Source that a constructor returns. tag is that of its one parameter.
func Offer(constructor any, tag string) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ParamTags(tag), fx.ResultTags(`group:"lastcall.claims"`)))
}

// ErrLost is the cause of a claim's context once another replica may have the claim.
var ErrLost = errors.New("the claim has lapsed, and another replica may have it")

// NewRequest returns one with a holder's name that nobody else has.
func NewRequest(name string, due int64, term time.Duration) Request {
	return Request{name, rand.Text(), due, term}
}

// A Claim is held, and renewed in the background until Release. As a context, it ends before the store lets it lapse.
type Claim struct {
	context.Context
	Request
	store    Store
	cancel   context.CancelCauseFunc
	released context.CancelFunc
	until    atomic.Pointer[time.Time]
	keeping  sync.WaitGroup
}

// Take returns a claim whose context is parent's too, or nil unless the answer is Taken. ctx is for the request alone.
func Take(ctx, parent context.Context, store Store, r Request) (*Claim, Answer, error) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, r.Term/2)
	defer cancel()
	answer, err := store.Take(ctx, r)
	if err != nil || answer != Taken {
		return nil, answer, err
	}
	c := &Claim{Request: r, store: store}
	c.Context, c.cancel = context.WithCancelCause(parent)
	c.confirmed(asked)
	// Work that ignores the end of parent is still running, so the claim is kept until Release.
	kept, released := context.WithCancel(context.WithoutCancel(parent))
	c.released = released
	c.keeping.Go(func() { c.keep(kept) })
	return c, Taken, nil
}

// confirmed counts from when the request was sent, and leaves a fifth of the term for the work to end in.
func (c *Claim) confirmed(asked time.Time) { c.until.Store(new(asked.Add(c.Term * 4 / 5))) }

func (c *Claim) keep(ctx context.Context) {
	lapse := time.AfterFunc(time.Until(*c.until.Load()), func() { c.cancel(ErrLost) })
	defer lapse.Stop()
	for pause := c.Term / 5; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		asked := time.Now()
		limited, cancel := context.WithTimeout(ctx, c.Term/3)
		kept, err := c.store.Renew(limited, c.Request)
		cancel()
		pause = c.Term / 5
		switch {
		case err != nil:
			pause = c.Term / 20
		case !kept:
			c.cancel(ErrLost)
			return
		default:
			c.check()
			c.confirmed(asked)
			lapse.Reset(time.Until(*c.until.Load()))
		}
	}
}

// check does not wait for the timer: in a process that was frozen, the work may run again before that does.
func (c *Claim) check() {
	if time.Now().After(*c.until.Load()) {
		c.cancel(ErrLost)
	}
}

// Done is closed once the claim is lost.
func (c *Claim) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

// Err is not nil once the claim is lost.
func (c *Claim) Err() error {
	c.check()
	return c.Context.Err()
}

// Release frees the claim for others. If that fails, it lapses by itself.
func (c *Claim) Release() error {
	c.released()
	c.keeping.Wait()
	c.cancel(context.Canceled)
	ctx, cancel := context.WithTimeout(context.Background(), min(c.Term, time.Second))
	defer cancel()
	return c.store.Release(ctx, c.Request)
}
