package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A withdrawal is when the registries were told, and when all had confirmed.
type withdrawal struct{ began, confirmed time.Time }

// Withdraw takes a running service out of its registries and out of readiness,
// without stopping it. If it returns nil, the time from then on counts toward
// the wait of a later stop. After an error it can be called again.
func (c *Container) Withdraw(ctx context.Context) error {
	return c.setListed(ctx, false)
}

// Restore undoes [Container.Withdraw]. After an error the service stays unready.
func (c *Container) Restore(ctx context.Context) error {
	return c.setListed(ctx, true)
}

// Withdrawn reports whether callers should go elsewhere: after
// [Container.Withdraw], and from the beginning of the stop.
func (c *Container) Withdrawn() bool {
	return c.withdrawn.Load() || c.State() >= StateStopping
}

func (c *Container) setListed(ctx context.Context, listed bool) error {
	c.listing.Lock()
	defer c.listing.Unlock()
	if state := c.State(); state != StateRunning {
		return fmt.Errorf("the service is %s, not running", state)
	}
	if listed && !c.withdrawn.Load() || !listed && c.withdrawal.Load() != nil {
		return nil
	}
	registries := c.plan.Load().in(Registry)
	for _, s := range registries {
		if s.SetListed == nil {
			return fmt.Errorf("the Registry step %s has no SetListed, so only a stop withdraws it", s.Name)
		}
	}
	began := time.Now()
	c.withdrawn.Store(true)
	c.withdrawal.Store(nil)
	if err := c.tellRegistries(ctx, registries, listed); err != nil {
		return err
	}
	if listed {
		c.withdrawn.Store(false)
		c.Logger().Info("restored")
	} else {
		c.withdrawal.Store(&withdrawal{began, time.Now()})
		c.Logger().Info("withdrawn")
	}
	return nil
}

// tellRegistries cancels the calls when the stop begins, which waits for them.
func (c *Container) tellRegistries(ctx context.Context, registries []*step, listed bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(registries))
	for _, s := range registries {
		c.guarded(s.Name, func() error { return s.SetListed(ctx, listed) }, func(err error) {
			if err != nil {
				err = fmt.Errorf("%s: %w", s.Name, err)
			}
			results <- err
		})
	}
	var errs []error
	for stopping := c.stopping; len(errs) < len(registries); {
		select {
		case err := <-results:
			errs = append(errs, err)
		case <-stopping:
			stopping = nil
			cancel()
		}
	}
	return errors.Join(errs...)
}

// awaitListing returns once no SetListed is running. During the stop, none can begin.
func (c *Container) awaitListing() {
	c.listing.Lock()
	defer c.listing.Unlock()
}
