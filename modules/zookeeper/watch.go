package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/lastcall/lastcall/modules/registry"
)

// A child is a node in a watched one.
type child struct {
	name string
	data []byte
}

// A watch follows one service, in a session of its own.
type watch struct {
	dir    string
	update func([]child)

	// read holds what was read of a node in a session, until its watch fires.
	// So a change costs one read, and no node gets two watches.
	session *session
	read    *sync.Map
}

func (r *registration) Watch(ctx context.Context, service string, update func([]registry.Instance)) (func(), error) {
	dir, err := r.cfg.nodeOf(service)
	if err != nil {
		return nil, err
	}
	return r.watch(ctx, service, dir, func(children []child) {
		var instances []registry.Instance
		for _, c := range children {
			if in, ok := decode(c.data); ok {
				instances = append(instances, in)
			}
		}
		update(instances)
	})
}

func (r *registration) watch(ctx context.Context, service, dir string, update func([]child)) (func(), error) {
	w := &watch{dir: dir, update: update}
	k, err := keep(ctx, r.cfg, r.container.Logger().With("registry", name, "service", service), w.refresh)
	if err != nil {
		return nil, fmt.Errorf("look %s up in ZooKeeper: %w", service, err)
	}
	return func() { k.stop().close(context.Background()) }, nil
}

func (w *watch) refresh(s *session, changed watchFunc) error {
	if w.session != s {
		w.session, w.read = s, new(sync.Map)
	}
	children, err := cached(w.read, w.dir, changed, func() ([]string, <-chan zk.Event, error) { return childrenOf(s, w.dir) })
	if err != nil {
		return err
	}
	var found []child
	for _, name := range children {
		node := path.Join(w.dir, name)
		data, err := cached(w.read, node, changed, func() ([]byte, <-chan zk.Event, error) {
			data, _, event, err := s.GetW(node)
			return data, event, err
		})
		if ignore(err, zk.ErrNoNode) != nil {
			return err
		}
		if err == nil {
			found = append(found, child{name, data})
		}
	}
	w.update(found)
	return nil
}

func cached[T any](cache *sync.Map, node string, changed watchFunc, read func() (T, <-chan zk.Event, error)) (T, error) {
	if value, ok := cache.Load(node); ok {
		return value.(T), nil
	}
	value, event, err := read()
	if err == nil {
		cache.Store(node, value)
		changed(event, func() { cache.Delete(node) })
	}
	return value, err
}

// childrenOf takes a node that is missing for one with no children.
func childrenOf(s *session, dir string) ([]string, <-chan zk.Event, error) {
	for {
		children, _, event, err := s.ChildrenW(dir)
		if !errors.Is(err, zk.ErrNoNode) {
			return children, event, err
		}
		if exists, _, event, err := s.ExistsW(dir); !exists || err != nil {
			return nil, event, err
		}
	}
}
