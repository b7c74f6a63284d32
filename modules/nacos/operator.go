package nacos

import (
	"maps"
	"strconv"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// An operator can set an address offline, or change its weight or metadata.
// Alibaba's server keeps those settings apart from the registration, and
// deletes them 60 s after any connection that had the address has ended,
// unless a registration follows. A reconnect ends the old connection last, so
// an instance with such settings is registered again afterwards: a renewal.

// renewalKey counts the renewals in the metadata. The other nodes of a cluster
// ignore a registration that changes nothing, and would delete the settings.
const renewalKey = "lastcall.renewal"

// A standing says whether the registry sends callers to the instance.
type standing int

const (
	called standing = iota
	hidden
	weightless
)

// note takes the instance as callers see it, or nil, and logs a change of standing.
func (r *registration) note(own *model.Instance) {
	now := hidden
	if own != nil {
		r.listed, now = own, called
		if own.Weight == 0 {
			now = weightless
		}
	}
	if now == r.standing {
		return
	}
	r.standing = now
	switch now {
	case hidden:
		r.log.Warn("the registry hides the instance, so it gets no traffic; if it is offline in the Nacos console, set it online there")
	case weightless:
		r.log.Warn("the instance has weight 0, so it gets no traffic; raise the weight in the Nacos console", "nacos.weight", r.instance.Weight)
	case called:
		r.log.Info("the instance gets traffic again", "weight", own.Weight)
	}
}

// edited reports whether the registry shows the instance otherwise than the settings describe it.
func (r *registration) edited() bool {
	if r.listed == nil {
		return false
	}
	metadata := maps.Clone(r.listed.Metadata)
	delete(metadata, renewalKey)
	return !sameWeight(r.listed.Weight, r.instance.Weight) || !maps.Equal(metadata, r.instance.Metadata)
}

// announcement is what to register. It has an operator's weight, which r-nacos
// would otherwise replace, and any registry forgets after a long outage.
func (r *registration) announcement() model.Instance {
	in := r.instance
	if r.listed != nil {
		in.Weight = r.listed.Weight
	}
	if r.renewals > 0 {
		in.Metadata = maps.Clone(in.Metadata)
		in.Metadata[renewalKey] = strconv.Itoa(r.renewals)
	}
	return in
}

// sameWeight compares as r-nacos does, which keeps a weight in 32 bits.
func sameWeight(a, b float64) bool { return float32(a) == float32(b) }
