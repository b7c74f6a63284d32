package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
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

// A view is the registry's history, from which each caller takes its list. It is safe for concurrent use.
type view struct {
	clock clock

	mu      sync.Mutex
	changes []listing  // oldest first
	now     []*replica // at the latest look that succeeded
	err     error      // of the latest look
	held    bool       // callers hear of no change
}

type listing struct {
	at       time.Duration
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
	if v.err = err; err != nil {
		return
	}
	v.now = slices.Clone(replicas) // and not their whole array
	if !v.held && (len(v.changes) == 0 || !slices.Equal(v.now, v.changes[len(v.changes)-1].replicas)) {
		v.changes = append(v.changes, listing{v.clock.now(), v.now})
	}
}

func (v *view) hold(held bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held = held
}

// latest returns what the registry lists, and why that may be out of date.
func (v *view) latest() ([]*replica, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.now, v.err
}

// catchUp gives callers the latest list, as if they had just started.
func (v *view) catchUp() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.changes = v.changes[max(len(v.changes)-1, 0):]
}

// knownTo returns what a caller believes.
func (v *view) knownTo(c Caller) []*replica {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.changes) == 0 {
		return nil
	}
	seen := c.sees(v.clock.now())
	return v.changes[max(sort.Search(len(v.changes), func(i int) bool { return v.changes[i].at > seen })-1, 0)].replicas
}
