package nacos

import (
	"context"
	"slices"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

// readBackPace is the pause between queries. Nacos acknowledges a change at
// once, but its answers show it only with the next push, about 0.5 s later.
const readBackPace = 25 * time.Millisecond

// confirm returns the instance as callers see it, and registers it again while
// it is missing: before 2.3.2, Nacos can acknowledge a registration and drop it.
// If it is still missing after 2 s, confirm returns nil. No query, subscription
// or push shows an instance that an operator has set offline.
func (r *registration) confirm(ctx context.Context) (*model.Instance, error) {
	for _, patience := range []time.Duration{100 * time.Millisecond, 900 * time.Millisecond, time.Second} {
		for end := time.Now().Add(patience); time.Now().Before(end); naming.Sleep(ctx, readBackPace) {
			own, err := r.find(ctx)
			if own != nil || err != nil {
				return own, err
			}
		}
		if err := r.register(ctx, r.conn); err != nil {
			return nil, err
		}
	}
	return r.find(ctx)
}

// find returns the instance as callers see it, or nil.
func (r *registration) find(ctx context.Context) (*model.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	listed, err := r.conn.Instances(ctx, r.service)
	listed = slices.DeleteFunc(listed, func(in model.Instance) bool { return !r.isOurs(in) || !in.Enable })
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	// What a predecessor left at the address can be listed beside it, with
	// another weight that is no operator's.
	own := slices.IndexFunc(listed, func(in model.Instance) bool { return sameWeight(in.Weight, r.instance.Weight) })
	return &listed[max(own, 0)], nil
}
