package workerpool

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/tier"
)

// A stoppable pool is forced 20 s after its signal, about as at the defaults.
type stoppable struct {
	*Pool
	stopping chan struct{}
	forceAt  time.Time
}

func newStoppable(cfg Config) *stoppable {
	s := &stoppable{stopping: make(chan struct{})}
	s.Pool = newPool(cfg, slog.New(slog.DiscardHandler), s.stopping, func() (time.Time, bool) { return s.forceAt, true })
	s.state = open
	return s
}

func (s *stoppable) signal() {
	s.forceAt = time.Now().Add(20 * time.Second)
	close(s.stopping)
}

func (s *stoppable) drain() error {
	<-s.stopping
	defer time.AfterFunc(time.Until(s.forceAt), s.force).Stop()
	return s.stop(context.Background())
}

func lasts(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		// Not time.After: in a bubble, goroutines that run their own timers at once can crash the race detector.
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		<-ctx.Done()
		return nil
	}
}

func TestFromTheSignalOnItTakesOnlyWhatItCanFinish(t *testing.T) {
	tier.Slow(t)
	const second = time.Second
	random := rand.New(rand.NewPCG(1, 0))
	for name, c := range map[string]struct {
		quickFirst int // tasks that take no time, before the load
		before     time.Duration
		task       func() time.Duration
		whenFull   WhenFull
	}{
		"tasks of 3 s":            {0, 20 * second, func() time.Duration { return 3 * second }, Block},
		"a pool that rejects":     {0, 20 * second, func() time.Duration { return 3 * second }, Reject},
		"before any has finished": {0, 2 * second, func() time.Duration { return 3 * second }, Block},
		"after many quick ones":   {10_000, 5 * second, func() time.Duration { return 3 * second }, Block},
		"tasks of up to 5 s":      {0, 20 * second, func() time.Duration { return time.Duration(random.Int64N(int64(5 * second))) }, Block},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := defaultConfig()
				cfg.WhenFull = c.whenFull
				p := newStoppable(cfg)
				for range c.quickFirst {
					_ = p.Submit(t.Context(), lasts(0)) // a refusal shows in the count below
				}
				var acceptedLate, refused atomic.Int64
				var callers sync.WaitGroup
				time.AfterFunc(c.before, p.signal)
				for end := time.Now().Add(c.before + 9*second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
					task := lasts(c.task())
					callers.Go(func() {
						switch err := p.Submit(t.Context(), task); {
						case errors.Is(err, ErrStopped):
							refused.Add(1)
						case err == nil && p.isStopping():
							acceptedLate.Add(1)
						}
					})
				}
				err := p.drain()
				callers.Wait()
				if err != nil || refused.Load() == 0 || acceptedLate.Load() == 0 {
					t.Errorf("after the signal it accepted %d and refused %d; the drain: %v", acceptedLate.Load(), refused.Load(), err)
				}
			})
		})
	}
}

func TestALongTaskBesideShortOnesTurnsNoneAway(t *testing.T) {
	for name, long := range map[string]func(context.Context, *stoppable){
		"it ends with the stop": func(ctx context.Context, _ *stoppable) { <-lifecycle.Stopping(ctx) },
		"it is still running":   func(_ context.Context, p *stoppable) { <-p.stopping; time.Sleep(15 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newStoppable(defaultConfig())
				err := errors.Join(p.Submit(t.Context(), func(ctx context.Context) error { long(ctx, p); return nil }), p.Submit(t.Context(), lasts(time.Second)))
				time.Sleep(time.Hour)
				p.signal()
				time.Sleep(10 * time.Second)
				if err = errors.Join(err, p.Submit(t.Context(), lasts(time.Second)), p.drain()); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestFullPoolsWhoseTasksSubmitToEachOtherDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pools []*stoppable
		for range 3 {
			pools = append(pools, newStoppable(Config{Max: 1, WhenFull: Block}))
		}
		var ran atomic.Int64
		var relay func(at, hops int) func(context.Context) error
		relay = func(at, hops int) func(context.Context) error {
			return func(ctx context.Context) error {
				time.Sleep(time.Second)
				ran.Add(1)
				if hops == 0 {
					return nil
				}
				next := (at + 1) % len(pools)
				return pools[next].Submit(ctx, relay(next, hops-1))
			}
		}
		for i, p := range pools {
			if err := p.Submit(t.Context(), relay(i, 9)); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Minute)
		if ran.Load() != 30 {
			t.Errorf("%d of 30 tasks have run", ran.Load())
		}
		for _, p := range pools {
			p.force()
		}
	})
}

func TestAPoolThatHasTimedNoTaskQueuesNoneUntilItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newStoppable(defaultConfig())
		p.signal()
		time.Sleep(9 * time.Second)
		var accepted atomic.Int64
		var callers sync.WaitGroup
		for range 320 {
			callers.Go(func() {
				if p.Submit(t.Context(), lasts(3*time.Second)) == nil {
					accepted.Add(1)
				}
			})
		}
		callers.Wait()
		if err := p.drain(); err != nil || accepted.Load() <= 64 {
			t.Errorf("it accepted %d, where more than a round fits; the drain: %v", accepted.Load(), err)
		}
	})
}
