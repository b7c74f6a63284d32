package nacos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

var errStillListed = errors.New("the registry took the deregistration but still listed the address when it last answered, " +
	"so callers may go on calling it; it may be registered at a Nacos node that has died, " +
	"whose instances no client can remove and its peers list for 3 minutes, or by another process")

func (r *registration) Deregister(ctx context.Context) error {
	r.stopKeeping()
	if err := r.leave(ctx); err != nil {
		return fmt.Errorf("deregistration of %s from %s failed: %w", r.addr(), r.service.Name, err)
	}
	r.log.Info("deregistered")
	return nil
}

func (r *registration) leave(ctx context.Context) error {
	err := r.conn.Err()
	if err == nil {
		err = r.deregister(ctx, r.conn)
	}
	r.conn.Close()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("at %s: %w", r.conn.Addr(), err)
	if ctx.Err() != nil {
		return err
	}
	// The instance goes with its connection. A new one can confirm that.
	conn, again := r.cluster.Connect(ctx, r.deregister)
	if again != nil {
		return fmt.Errorf("%w; then %w", err, again)
	}
	conn.Close()
	return nil
}

// deregister returns nil once the registry no longer lists the instance.
func (r *registration) deregister(ctx context.Context, conn *naming.Conn) error {
	for seen := false; ; seen = true {
		listed, err := r.unlist(ctx, conn)
		switch {
		case err != nil && seen:
			return fmt.Errorf("%w (%w)", errStillListed, err)
		case err != nil || !listed:
			return err
		}
		naming.Sleep(ctx, readBackPace) // if ctx ends, the next request says so
	}
}

// unlist reports whether the instance is still listed. It deregisters each
// time, as a registration that the stop cut short can arrive late.
func (r *registration) unlist(ctx context.Context, conn *naming.Conn) (bool, error) {
	if err := conn.Deregister(ctx, r.service, r.instance); err != nil {
		return false, err
	}
	listed, err := conn.Instances(ctx, r.service)
	if err != nil {
		return false, fmt.Errorf("read the registry back: %w", err)
	}
	return slices.ContainsFunc(listed, r.isOurs), nil
}
