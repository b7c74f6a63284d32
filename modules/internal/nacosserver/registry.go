package nacosserver

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

const defaultCluster = "DEFAULT"

// A serviceKey's namespace is literal: "" is not "public".
type serviceKey struct{ namespace, group, name string }

func newServiceKey(namespace, group, name string) serviceKey {
	return serviceKey{namespace, cmp.Or(group, constant.DEFAULT_GROUP), name}
}

func (k serviceKey) groupedName() string { return k.group + constant.SERVICE_INFO_SPLITER + k.name }

// A client is one connection. All that it registered goes when it does.
type client struct {
	instances     map[serviceKey][]model.Instance // one of each service, or one batch
	subscriptions map[serviceKey]string           // to the clusters named
	listening     map[documentKey]bool
	pushes        chan push
	overrun       chan struct{} // signalled when pushes is full
	gone          bool
	hasRegistered atomic.Bool // or has tried to
}

// A service exists from its first registration on.
type service struct {
	cache     []model.Instance     // what queries see; nil until the first query or push
	pending   *time.Timer          // the next push, if one is due
	overrides map[string]*override // by instanceID
}

func instanceID(in model.Instance) string {
	return fmt.Sprintf("%s#%d#%s", in.Ip, in.Port, cmp.Or(in.ClusterName, defaultCluster))
}

type registry struct {
	mu        sync.Mutex // guards all below, and the maps and flags of each client and service
	clients   map[string]*client
	services  map[serviceKey]*service
	documents map[documentKey]string
	refTime   uint64
}

func newRegistry() *registry {
	return &registry{clients: map[string]*client{}, services: map[serviceKey]*service{}, documents: map[documentKey]string{}}
}

func (r *registry) connect(id string) *client {
	c := &client{
		listening:     map[documentKey]bool{},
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
	c.gone = true
	if r.clients[id] == c {
		delete(r.clients, id)
	}
	for key := range c.instances {
		r.remove(c, key)
	}
}

// client returns nil for a connection that has not been set up.
func (r *registry) client(id string) *client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients[id]
}

// register replaces what c has registered in the service.
func (r *registry) register(c *client, key serviceKey, instances ...model.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.gone { // The request was overtaken by the end of its connection.
		return
	}
	if r.services[key] == nil {
		r.services[key] = &service{overrides: map[string]*override{}}
	}
	for i := range instances {
		in := &instances[i]
		in.ClusterName, in.ServiceName = cmp.Or(in.ClusterName, defaultCluster), key.groupedName()
		in.InstanceId = cmp.Or(in.InstanceId, instanceID(*in)+"#"+in.ServiceName)
	}
	// The other nodes of a cluster ignore a registration that changes nothing,
	// and any of them can delete an override.
	if !reflect.DeepEqual(c.instances[key], instances) {
		for _, in := range instances {
			r.services[key].keepOverride(in)
		}
	}
	c.instances[key] = instances
	r.changed(key)
}

// deregister drops what c has registered in the service, whatever its address.
func (r *registry) deregister(c *client, key serviceKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(c, key)
}

// remove is deregister for a caller that holds mu.
func (r *registry) remove(c *client, key serviceKey) {
	for _, in := range c.instances[key] {
		r.services[key].expireOverride(in)
		r.changed(key)
	}
	delete(c.instances, key)
}

// collect lists a service's instances as they are now, with the operator's
// overrides. Equal ones of several connections count once. The caller holds mu.
func (r *registry) collect(key serviceKey) []model.Instance {
	all := []model.Instance{}
	for _, c := range r.clients {
		for _, in := range c.instances[key] {
			in = r.services[key].applyOverride(in)
			if !slices.ContainsFunc(all, func(other model.Instance) bool { return reflect.DeepEqual(in, other) }) {
				all = append(all, in)
			}
		}
	}
	slices.SortFunc(all, func(a, b model.Instance) int { return cmp.Compare(a.InstanceId, b.InstanceId) })
	return all
}
