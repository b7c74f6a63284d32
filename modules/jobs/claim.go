package jobs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
)

// ErrClaimLost is the cause of a run's context once the store has not been reached for so long
// that another replica may run the job.
var ErrClaimLost = claim.ErrLost

type dueKey struct{}

// Due returns the time that a run is for, which is the same on whichever replica it runs.
// For a run at the start, it is the time of the start.
func Due(ctx context.Context) time.Time {
	due, _ := ctx.Value(dueKey{}).(time.Time)
	return due
}

func (s *Scheduler) storeFor(step string, cfg Config) (claim.Source, error) {
	names := slices.Sorted(maps.Keys(s.stores))
	wanted := []string{cfg.Store}
	if cfg.Store == "" {
		wanted = []string{"sql", "redis", strings.Join(names, ", ")} // the last is a name if there is just one
	}
	for _, name := range wanted {
		if store, ok := s.stores[name]; ok || cfg.EveryReplica {
			return store, nil
		}
	}
	if len(names) == 0 {
		return claim.Source{}, fmt.Errorf("%s is to run on one replica, and there is no store for the replicas to agree through; "+
			"add sqldb.Module() or redis.Module(), or set %[1]s.every_replica to true to run it on each", step)
	}
	return claim.Source{}, fmt.Errorf("%s.store is %q; set it to one of: %s", step, cfg.Store, strings.Join(names, ", "))
}

// claim returns nil if another replica has the run. It keeps asking while the store fails, and for a
// term while the job is taken, since its holder may have died. A run at the start waits for its turn.
// It gives up when the next run is due.
func (r *runner) claim(ctx context.Context, due time.Time, atStart bool) *claim.Claim {
	request, giveUp := claim.NewRequest(r.cfg.Claim, due.UnixMilli(), r.cfg.ClaimTimeout), r.next(due, time.Now())
	if atStart {
		request.Due = 0
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, request.Term/10) {
		held, answer, err := claim.Take(r.ctx, ctx, r.store, request)
		late := !giveUp.IsZero() && time.Now().Add(pause).After(giveUp)
		switch {
		case held != nil || answer == claim.Done:
			return held
		case err != nil && (late || r.stopping()):
			r.log.Error("job not run here, since its store did not answer", "due", due, "error", err)
			return nil
		case late || err == nil && !atStart && time.Since(due) > request.Term:
			return nil
		}
		select {
		case <-time.After(pause):
		case <-lifecycle.Stopping(r.ctx):
			return nil
		}
	}
}
