package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// startReplicas starts the first ones. Together, they race for the first migrations.
func (d *drill) startReplicas(ctx context.Context) error {
	n := d.Replicas
	if d.LongLived {
		n++
	}
	batch := 1
	if d.Faults.Together {
		batch = n
	}
	for len(d.serving) < n {
		if err := d.add(ctx, d.first, batch); err != nil {
			return err
		}
	}
	if d.LongLived {
		d.elder, d.serving = d.serving[0], d.serving[1:]
	}
	return nil
}

// add starts n replicas at once, and waits for the registry to list them.
func (d *drill) add(ctx context.Context, s *subject, n int) error {
	added, errs := make([]*replica, n), make([]error, n)
	var starting sync.WaitGroup
	for i := range n {
		starting.Go(func() {
			if added[i], errs[i] = d.fleet.start(ctx, s); errs[i] == nil {
				errs[i] = d.awaitListed(ctx, added[i])
			}
		})
	}
	starting.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	slices.SortFunc(added, func(a, b *replica) int { return a.number - b.number })
	d.serving = append(d.serving, added...)
	return nil
}

func (d *drill) awaitListed(ctx context.Context, r *replica) (err error) {
	var listed []*replica
	if !await(ctx, d.Timeout, func() bool {
		listed, err = d.view.latest()
		return slices.Contains(listed, r)
	}) {
		return cmp.Or(err, r.failure(fmt.Sprintf("was not listed in %s as %s after %s", d.registry.name, r.addr, d.Timeout)))
	}
	return nil
}

// stopAll takes the number of the restart, or 0 for the final stops.
func (d *drill) stopAll(ctx context.Context, replicas []*replica, sig Signal, restart int) []Stop {
	stops := make([]Stop, len(replicas))
	var stopping sync.WaitGroup
	for i, r := range replicas {
		stopping.Go(func() {
			stops[i] = d.fleet.stop(ctx, r, sig)
			stops[i].Restart, stops[i].Final = restart, restart == 0
		})
	}
	stopping.Wait()
	return stops
}

// restart replaces the oldest replica as a rolling update does, new one first,
// and waits until callers have noticed and every partition moves again.
func (d *drill) restart(ctx context.Context, r round) error {
	if r.outage.Backend != "" {
		f := d.fail(ctx, r, 0)
		if d.recover(ctx, f, d.relist(ctx)); d.record.cutShort != nil {
			return ctx.Err()
		}
	}
	n := 1
	if r.together {
		n = d.Replicas
	}
	if err := d.add(ctx, d.subject, n); err != nil {
		return err
	}
	old := d.serving[:n]
	d.serving = d.serving[n:]
	fault, listed := d.stopUnder(ctx, r, old)

	forgotten := func() bool { return !slices.ContainsFunc(old, d.callers.remember) }
	if !await(ctx, max(d.File.CallerLag, d.CallerCache)+d.Timeout, forgotten) {
		d.record.cutShort = stillListed(old[0].number, d.registry.name, d.Timeout)
	} else if fault == nil && d.offsets != nil && !d.offsets.resume(ctx, d.Timeout) {
		d.record.cutShort = stuckConsumers(d.Timeout)
	}
	if fault != nil {
		d.recover(ctx, *fault, listed)
	}
	return ctx.Err()
}

// stopUnder returns the round's fault, if it has one, and whether the registry had all other replicas again after it.
func (d *drill) stopUnder(ctx context.Context, r round, old []*replica) (fault *Fault, listed bool) {
	sig, usual := d.Signal, 2*time.Second
	if len(d.record.stops) > 0 {
		usual = min(d.record.stops[len(d.record.stops)-1].Duration, time.Minute)
	}
	var failing sync.WaitGroup
	stopping, stopped := context.WithCancel(ctx)
	if r.kill {
		sig, fault, listed = Kill, &Fault{Mode: string(Kill), Replica: old[0].number, Start: d.clock.now()}, true
	} else if r.outage.Backend != "" {
		failing.Go(func() {
			sleep(stopping, time.Duration(r.at*float64(usual)))
			fault, listed = new(d.fail(ctx, r, old[0].number)), d.relist(ctx)
		})
		sleep(ctx, time.Duration(-r.at*float64(r.lasts)))
	}
	d.record.stops = append(d.record.stops, d.stopAll(ctx, old, sig, d.record.restarts)...)
	stopped()
	failing.Wait()
	return fault, listed
}
