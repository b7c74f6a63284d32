package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/lifecycle"
)

// A registry is where callers find replicas.
type registry struct {
	name     string
	settings map[string]string // make a replica announce itself there
	// list returns those of the replicas that are listed now. Callers therefore
	// never get an address that is not a replica's.
	list  func(context.Context, []*replica) ([]*replica, error)
	close func()
}

// registryFor picks the first registry that the subject announces itself in. In each of
// them the replicas are kept apart under the name own, so that no real caller finds them,
// and their clients find no real service.
func registryFor(s *subject, own string) registry {
	r, settings := orchestrator, map[string]string{}
	for _, m := range slices.Backward(catalog.All.In(lifecycle.Registry)) {
		addrs := s.servers[m.Backend.Setting()]
		if addrs == "" {
			continue
		}
		service := cmp.Or(s.names[m.Section], own)
		settings[m.Section+".service"], settings[m.Section+advertisedPort] = service, "0"
		for key, value := range m.Registry.Isolate(own) {
			settings[m.Section+"."+key] = value
		}
		lister := m.Registry.Open(addrs, own, service)
		r = registry{name: m.Name, close: lister.Close, list: func(ctx context.Context, replicas []*replica) ([]*replica, error) {
			listed, err := lister.List(ctx)
			if err != nil {
				return nil, fmt.Errorf("list the instances in %s at %s: %w", m.Name, addrs, err)
			}
			return slices.DeleteFunc(replicas, func(r *replica) bool { return !listed[r.addr] }), nil
		}}
	}
	r.settings = settings
	return r
}

// advertisedPort ends the key of the port that a registry announces. 0 is the server's own.
const advertisedPort = ".advertise_port"

// orchestrator lists a replica from when it is ready until it is signalled, as
// Kubernetes does.
var orchestrator = registry{
	name:  "orchestrator",
	close: func() {},
	list: func(_ context.Context, replicas []*replica) ([]*replica, error) {
		return slices.DeleteFunc(replicas, func(r *replica) bool { return !r.ready.Load() || r.signalled.Load() }), nil
	},
}

// A view is the registry as callers see it: as it was lag ago. It is safe for
// concurrent use.
type view struct {
	lag time.Duration

	mu      sync.Mutex
	changes []listing // oldest first; the first is what callers see
	err     error     // of the latest look
}

type listing struct {
	at       time.Time
	replicas []*replica
}

// follow looks at the registry until ctx ends. While that fails, callers keep
// the list that they have.
func (v *view) follow(ctx context.Context, r registry, f *fleet) {
	for sleep(ctx, 25*time.Millisecond) {
		replicas, err := r.list(ctx, f.all())
		v.note(replicas, err)
	}
}

func (v *view) note(replicas []*replica, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.err = err; err == nil && (len(v.changes) == 0 || !slices.Equal(replicas, v.changes[len(v.changes)-1].replicas)) {
		v.changes = append(v.changes, listing{time.Now(), replicas})
	}
}

// latest returns what the registry lists, and why that may be out of date.
func (v *view) latest() ([]*replica, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.changes) == 0 {
		return nil, v.err
	}
	return v.changes[len(v.changes)-1].replicas, v.err
}

// catchUp gives callers the latest list, as if they had just started.
func (v *view) catchUp() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.changes = v.changes[max(len(v.changes)-1, 0):]
}

// stale returns what callers believe.
func (v *view) stale() []*replica {
	v.mu.Lock()
	defer v.mu.Unlock()
	for len(v.changes) > 1 && time.Since(v.changes[1].at) >= v.lag {
		v.changes = v.changes[1:]
	}
	if len(v.changes) == 0 {
		return nil
	}
	return v.changes[0].replicas
}
