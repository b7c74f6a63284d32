package nacosserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// pushDelay is how long Nacos gathers changes before it tells subscribers.
const pushDelay = 500 * time.Millisecond

const defaultCluster = "DEFAULT"

type serviceKey struct{ namespace, group, name string }

func newServiceKey(namespace, group, name string) serviceKey {
	return serviceKey{cmp.Or(namespace, constant.DEFAULT_NAMESPACE_ID), cmp.Or(group, constant.DEFAULT_GROUP), name}
}

func (k serviceKey) groupedName() string { return k.group + constant.SERVICE_INFO_SPLITER + k.name }

// A push is a request from the server to a client.
type push struct {
	kind string
	body map[string]any
}

// A client is one connection. All that it registered goes when it does.
type client struct {
	subscriptions map[serviceKey]string // to the clusters named
	pushes        chan push
	overrun       chan struct{} // signalled when pushes is full
	gone          bool
}

// send never blocks: a client that does not read loses its connection.
func (c *client) send(p push) {
	select {
	case c.pushes <- p:
	default:
		select {
		case c.overrun <- struct{}{}:
		default:
		}
	}
}

// An entry belongs to the client that registered its address last.
type entry struct {
	model.Instance
	owner *client
}

func instanceID(in model.Instance) string { return fmt.Sprintf("%s#%d", in.Ip, in.Port) }

type registry struct {
	mu       sync.Mutex // guards all below, and each client's subscriptions and gone
	clients  map[string]*client
	services map[serviceKey]map[string]entry // by instanceID
	pending  map[serviceKey]*time.Timer
	refTime  uint64
}

func newRegistry() *registry {
	return &registry{clients: map[string]*client{}, services: map[serviceKey]map[string]entry{}, pending: map[serviceKey]*time.Timer{}}
}

func (r *registry) connect(id string) *client {
	c := &client{
		subscriptions: map[serviceKey]string{},
		pushes:        make(chan push, 1024),
		overrun:       make(chan struct{}, 1),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clients[id] = c
	return c
}

func (r *registry) disconnect(id string, c *client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.gone = true; r.clients[id] == c {
		delete(r.clients, id)
	}
	for key, entries := range r.services {
		for id := range entries {
			r.remove(c, key, id)
		}
	}
}

// client returns nil for a connection that has not been set up.
func (r *registry) client(id string) *client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients[id]
}

func (r *registry) register(c *client, key serviceKey, instances ...model.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.gone { // The request was overtaken by the end of its connection.
		return
	}
	for _, in := range instances {
		in.ClusterName, in.ServiceName, in.InstanceId = cmp.Or(in.ClusterName, defaultCluster), key.groupedName(), instanceID(in)
		if r.services[key] == nil {
			r.services[key] = map[string]entry{}
		}
		r.services[key][in.InstanceId] = entry{in, c}
		r.changed(key)
	}
}

func (r *registry) deregister(c *client, key serviceKey, in model.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(c, key, instanceID(in))
}

// remove drops an instance if it is c's. The caller holds mu.
func (r *registry) remove(c *client, key serviceKey, id string) {
	if r.services[key][id].owner != c {
		return
	}
	if delete(r.services[key], id); len(r.services[key]) == 0 {
		delete(r.services, key)
	}
	r.changed(key)
}

func (r *registry) subscribe(c *client, key serviceKey, clusters string, on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if on {
		c.subscriptions[key] = clusters
	} else {
		delete(c.subscriptions, key)
	}
}

func (r *registry) query(key serviceKey, clusters string, healthyOnly bool) model.Service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.snapshot(key, clusters, healthyOnly)
}

// snapshot lists the enabled instances. Like r-nacos, it leaves choosing among
// clusters to the client, and with no healthy instance passes all off as
// healthy. The caller holds mu.
func (r *registry) snapshot(key serviceKey, clusters string, healthyOnly bool) model.Service {
	hosts := []model.Instance{}
	for _, id := range slices.Sorted(maps.Keys(r.services[key])) {
		if e := r.services[key][id]; e.Enable {
			hosts = append(hosts, e.Instance)
		}
	}
	if !slices.ContainsFunc(hosts, func(in model.Instance) bool { return in.Healthy }) {
		for i := range hosts {
			hosts[i].Healthy = true
		}
	}
	hosts = slices.DeleteFunc(hosts, func(in model.Instance) bool { return healthyOnly && !in.Healthy })
	// The SDK ignores a list that is not newer than the one it has.
	r.refTime = max(r.refTime+1, uint64(time.Now().UnixMilli()))
	return model.Service{
		Name: key.name, GroupName: key.group, Clusters: clusters, Hosts: hosts,
		LastRefTime: r.refTime, CacheMillis: 10_000, Valid: true,
	}
}

// changed schedules one push for all changes to key in the next pushDelay.
// The caller holds mu.
func (r *registry) changed(key serviceKey) {
	if r.pending[key] != nil {
		return
	}
	r.pending[key] = time.AfterFunc(pushDelay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.pending, key)
		for _, c := range r.clients {
			if clusters, ok := c.subscriptions[key]; ok {
				c.send(push{constant.NOTIFY_SUBSCRIBE_REQUEST_NAME, map[string]any{"serviceInfo": r.snapshot(key, clusters, true)}})
			}
		}
	})
}

func (r *registry) broadcast(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clients {
		c.send(push{kind, map[string]any{}})
	}
}

func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timer := range r.pending {
		timer.Stop()
	}
}
