package drill

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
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

// registryFor picks the registry that the subject announces itself in. The
// replicas get a group and a root of the drill's own, so that no real caller
// finds them, and their clients find no real service.
func registryFor(s *subject, own string) registry {
	r, settings := orchestrator, map[string]string{}
	if addrs := s.servers["zookeeper.addrs"]; addrs != "" {
		service := cmp.Or(s.names["zookeeper"], own)
		r = zooKeeper(addrs, path.Join("/", own, service))
		maps.Copy(settings, map[string]string{"zookeeper.service": service, "zookeeper.root": "/" + own, "zookeeper.advertise_port": "0"})
	}
	if addrs := s.servers["nacos.addrs"]; addrs != "" {
		first, _, _ := strings.Cut(addrs, ",")
		service := cmp.Or(s.names["nacos"], own)
		r = nacos(strings.TrimSpace(first), own, service)
		maps.Copy(settings, map[string]string{"nacos.service": service, "nacos.namespace": nacosNamespace, "nacos.group": own, "nacos.advertise_port": "0"})
	}
	r.settings = settings
	return r
}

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
