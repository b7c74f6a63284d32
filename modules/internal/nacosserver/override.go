package nacosserver

import (
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// overrideGrace is how long an override outlives a registration of its address.
const overrideGrace = time.Minute

// An override is what an operator has set for an address, in the console or
// over HTTP. It wins over what is registered there.
//
// The end of any registration of the address starts its expiry, even while
// another connection has the address too. Only a later registration stops that.
type override struct {
	enabled bool
	weight  float64
	expires time.Time // zero unless it is expiring
}

// setOverride reports false if there is no such service.
func (r *registry) setOverride(key serviceKey, in model.Instance) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.services[key]
	if s == nil {
		return false
	}
	s.overrides[instanceID(in)] = &override{enabled: in.Enable, weight: in.Weight}
	r.changed(key)
	return true
}

// overrideOf returns nil if in's address has no override, or it has expired.
func (s *service) overrideOf(in model.Instance) *override {
	o := s.overrides[instanceID(in)]
	if o == nil || !o.expires.IsZero() && time.Now().After(o.expires) {
		return nil
	}
	return o
}

func (s *service) applyOverride(in model.Instance) model.Instance {
	if o := s.overrideOf(in); o != nil {
		in.Enable, in.Weight = o.enabled, o.weight
	}
	return in
}

func (s *service) expireOverride(in model.Instance) {
	if o := s.overrideOf(in); o != nil && o.expires.IsZero() {
		o.expires = time.Now().Add(overrideGrace)
	}
}

func (s *service) keepOverride(in model.Instance) {
	if o := s.overrideOf(in); o != nil {
		o.expires = time.Time{}
	}
}

// Stats is what a test cannot see through the protocol.
type Stats struct {
	Connections int
	// Expiring counts the addresses whose operator's settings are due to be
	// deleted, or have been.
	Expiring int
}

// Stats describes the server at one moment.
func (s *Server) Stats() Stats {
	r := s.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := Stats{Connections: len(r.clients)}
	for _, service := range r.services {
		for _, o := range service.overrides {
			if !o.expires.IsZero() {
				stats.Expiring++
			}
		}
	}
	return stats
}
