package nacosserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	instances     map[serviceKey][]model.Instance
	subscriptions map[serviceKey]string // to the clusters wanted
	pushes        chan push
	overrun       chan struct{} // signalled when pushes is full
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

type registry struct {
	mu      sync.Mutex // guards all below, and the maps of every client
	clients map[string]*client
	pending map[serviceKey]*time.Timer
	refTime uint64
}

func newRegistry() *registry {
	return &registry{clients: map[string]*client{}, pending: map[serviceKey]*time.Timer{}}
}

func (r *registry) connect(id string) *client {
	c := &client{
		instances:     map[serviceKey][]model.Instance{},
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
	if r.clients[id] == c {
		delete(r.clients, id)
	}
	for key := range c.instances {
		r.changed(key)
	}
}

// client returns nil for a connection that has not been set up.
func (r *registry) client(id string) *client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients[id]
}

// publish replaces what c has registered under key, as Nacos does.
func (r *registry) publish(c *client, key serviceKey, instances ...model.Instance) {
	for i := range instances {
		in := &instances[i]
		in.ClusterName = cmp.Or(in.ClusterName, defaultCluster)
		in.ServiceName = key.groupedName()
		in.InstanceId = fmt.Sprintf("%s#%d#%s#%s", in.Ip, in.Port, in.ClusterName, in.ServiceName)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.instances[key] = instances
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

// snapshot lists the enabled instances. The caller holds mu.
func (r *registry) snapshot(key serviceKey, clusters string, healthyOnly bool) model.Service {
	wanted := strings.Split(clusters, ",")
	byID := map[string]model.Instance{}
	for _, c := range r.clients {
		for _, in := range c.instances[key] {
			if in.Enable && (in.Healthy || !healthyOnly) && (clusters == "" || slices.Contains(wanted, in.ClusterName)) {
				byID[in.InstanceId] = in
			}
		}
	}
	hosts := make([]model.Instance, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		hosts = append(hosts, byID[id])
	}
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
				c.send(push{constant.NOTIFY_SUBSCRIBE_REQUEST_NAME, map[string]any{"serviceInfo": r.snapshot(key, clusters, false)}})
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
