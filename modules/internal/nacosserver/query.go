package nacosserver

import (
	"slices"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// query answers from the service's cache, so a change shows only with its push.
func (r *registry) query(key serviceKey, clusters string, healthyOnly bool) model.Service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.snapshot(key, clusters, healthyOnly)
}

// snapshot lists the enabled instances of the clusters, which have commas
// between them; "" is all of them. The caller holds mu.
func (r *registry) snapshot(key serviceKey, clusters string, healthyOnly bool) model.Service {
	hosts := []model.Instance{}
	for _, in := range r.cached(key) {
		inCluster := clusters == "" || slices.Contains(strings.Split(clusters, ","), in.ClusterName)
		if inCluster && in.Enable && (in.Healthy || !healthyOnly) {
			hosts = append(hosts, in)
		}
	}
	// The SDK ignores a list that is not newer than the one it has.
	r.refTime = max(r.refTime+1, uint64(time.Now().UnixMilli()))
	return model.Service{
		Name: key.name, GroupName: key.group, Clusters: clusters, Hosts: hosts,
		LastRefTime: r.refTime, CacheMillis: 10_000, Valid: true,
	}
}

func (r *registry) cached(key serviceKey) []model.Instance {
	s := r.services[key]
	if s == nil {
		return nil
	}
	if s.cache == nil {
		s.cache = r.collect(key)
	}
	return s.cache
}
