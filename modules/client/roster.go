package client

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/modules/registry"
)

// avoidTime is how long an instance is avoided. It is finite because one can
// come back at the same address before the registry has pushed its absence.
const avoidTime = 5 * time.Second

type instance struct {
	registry.Instance
	*history
}

// history lasts as long as the instance's address is listed.
type history struct {
	appeared time.Time // zero if it was on the first list
	avoided  atomic.Pointer[time.Time]
}

func (h *history) avoid() { h.avoided.Store(new(time.Now())) }

// A roster is the instances that can be called. One goroutine at a time
// updates it, and any may read it.
type roster struct {
	warmup time.Duration
	list   atomic.Pointer[[]*instance]
}

func (r *roster) instances() []*instance {
	if list := r.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (r *roster) update(listed []registry.Instance) []*instance {
	var appeared time.Time
	if r.list.Load() != nil {
		appeared = time.Now()
	}
	known := map[string]*history{}
	for _, in := range r.instances() {
		known[in.Addr] = in.history
	}
	var list []*instance
	taken := map[string]bool{} // a killed replica's node can outlast the start of its successor
	for _, in := range listed {
		if in.Weight <= 0 || taken[in.Addr] {
			continue
		}
		taken[in.Addr] = true
		if known[in.Addr] == nil {
			known[in.Addr] = &history{appeared: appeared}
		}
		list = append(list, &instance{in, known[in.Addr]})
	}
	r.list.Store(&list)
	return list
}

// pick draws by weight among the usable instances. It takes one that is avoided
// only if there is no other, and one that was tried last of all. It returns nil
// if none is usable.
func (r *roster) pick(tried []*instance, usable func(*instance) bool) (chosen *instance) {
	now, best, total := time.Now(), 0, 0.0
	for _, in := range r.instances() {
		if !usable(in) {
			continue
		}
		rank := 0
		if at := in.avoided.Load(); at != nil && now.Sub(*at) < avoidTime {
			rank = 1
		}
		if slices.ContainsFunc(tried, func(t *instance) bool { return t != nil && t.history == in.history }) {
			rank += 2
		}
		if chosen == nil || rank < best {
			best, total = rank, 0
		}
		if weight := r.weight(in, now); rank == best {
			if total += weight; rand.Float64()*total <= weight {
				chosen = in
			}
		}
	}
	return chosen
}

func (r *roster) weight(in *instance, now time.Time) float64 {
	if age := now.Sub(in.appeared); r.warmup > 0 && age < r.warmup {
		return in.Weight * max(float64(age)/float64(r.warmup), 0.01)
	}
	return in.Weight
}
