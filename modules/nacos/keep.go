package nacos

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/modules/internal/loop"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

const (
	// settleTime lets a cluster learn of a new connection, and of the old one's end.
	settleTime = 2 * time.Second
	// reviewInterval is well within the 60 s that an operator's settings last without a renewal.
	reviewInterval = 20 * time.Second
	// staleTime is how long after a new connection the registry may still notice
	// the end of an earlier one. A dead node's connections take 3 minutes.
	staleTime = 5 * time.Minute
)

// keep holds the instance in the registry until ctx ends.
//
//	follow --the connection fails--> register on a new one --> close the old --> follow
func (r *registration) keep(ctx context.Context) {
	for r.follow(ctx) {
		r.log.Warn("reconnecting to the registry", "registry", r.conn.Addr(), "reason", r.conn.Err())
		conn := reconnect(ctx, r.cluster, r.takeOver, func(err error) { r.log.Warn("cannot register; retrying", "error", err) })
		if conn == nil {
			return
		}
		// Closed last: a registry that was only slow still lists the instance.
		r.conn.Close()
		r.conn = conn
		r.log.Info("registered again", "registry", conn.Addr())
	}
}

// takeOver registers twice. Nacos can drop a new connection's first
// registration, and no query shows that while the old connection lists the address.
func (r *registration) takeOver(ctx context.Context, conn *naming.Conn) error {
	if err := r.register(ctx, conn); err != nil {
		return err
	}
	return r.register(ctx, conn)
}

// follow reads the instance back after each push, and reviews it at intervals.
// It reports true when the connection has failed, and false when ctx ends.
func (r *registration) follow(ctx context.Context) bool {
	connected, review := time.Now(), time.NewTimer(settleTime)
	for {
		var err error
		select {
		case <-ctx.Done():
			return false
		case <-r.conn.Retired():
			return true
		case <-r.conn.Pushed():
			err = r.check(ctx)
		case <-review.C:
			err = r.review(ctx, time.Since(connected))
			review.Reset(reviewInterval)
		}
		if err != nil && ctx.Err() == nil && r.conn.Err() == nil {
			r.log.Warn("cannot read the registration back; retrying", "error", err)
			review.Reset(settleTime)
		}
	}
}

// check registers an instance again that has gone missing. r-nacos gives an
// address to the connection that registered it last. That can be an attempt
// that was given up, whose end unlists it.
func (r *registration) check(ctx context.Context) error {
	look := r.confirm
	if r.standing == hidden { // Each registration brings a push, and so another check.
		look = r.find
	}
	own, err := look(ctx)
	if err == nil {
		r.note(own)
	}
	return err
}

// review is check, with a renewal if an operator's settings may need one. A
// hidden instance always gets one, as it may be lost and not offline.
func (r *registration) review(ctx context.Context, connectedFor time.Duration) error {
	if err := r.check(ctx); err != nil {
		return err
	}
	if r.standing == hidden || r.edited() && connectedFor < staleTime {
		r.renewals++
		return r.register(ctx, r.conn)
	}
	return nil
}

// reconnect returns nil if ctx ends first.
func reconnect(ctx context.Context, cluster *naming.Cluster, use func(context.Context, *naming.Conn) error, failed func(error)) (conn *naming.Conn) {
	loop.Retry(ctx, func() (err error) {
		conn, err = cluster.Connect(ctx, use)
		return err
	}, failed)
	return conn
}
