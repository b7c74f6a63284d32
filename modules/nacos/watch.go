package nacos

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/lastcall/lastcall/modules/internal/loop"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
	"github.com/lastcall/lastcall/modules/registry"
)

const (
	// refreshInterval makes up for a push that was lost.
	refreshInterval = 10 * time.Second
	// refillTime is how long instances take to return to a Nacos that has
	// restarted, and so forgotten them all.
	refillTime = 15 * time.Second
)

// A watch follows one service, on a connection of its own.
type watch struct {
	cluster *naming.Cluster
	service naming.Service
	update  func([]model.Instance)
	log     *slog.Logger

	known    []model.Instance
	refilled time.Time // until then, no known instance is dropped
}

func (r *registration) Watch(ctx context.Context, service string, update func([]registry.Instance)) (func(), error) {
	return r.watch(ctx, service, func(listed []model.Instance) {
		var all []registry.Instance
		for _, in := range listed {
			all = append(all, registry.NewInstance(in.Ip, in.Port, in.Weight, in.Metadata))
		}
		update(all)
	})
}

// watch gives update the instances that are healthy and enabled.
func (r *registration) watch(ctx context.Context, service string, update func([]model.Instance)) (func(), error) {
	cluster, err := newCluster(r.cfg)
	if err != nil {
		return nil, err
	}
	w := &watch{
		cluster: cluster, update: update, log: r.container.Logger().With("registry", name, "service", service),
		service: r.cfg.service(service),
	}
	conn, err := cluster.Connect(ctx, w.subscribe)
	if err != nil {
		return nil, fmt.Errorf("look %s up in Nacos: %w", service, err)
	}
	return loop.Background(ctx, func(ctx context.Context) {
		for conn != nil {
			err := w.follow(ctx, conn)
			if conn.Close(); ctx.Err() == nil {
				w.failed(err)
			}
			conn = reconnect(ctx, cluster, w.resubscribe, w.failed)
		}
	}), nil
}

func (w *watch) failed(err error) {
	w.log.Warn("cannot follow the registry; keeping the last list", "error", err)
}

func (w *watch) subscribe(ctx context.Context, conn *naming.Conn) error {
	if err := conn.Subscribe(ctx, w.service); err != nil {
		return err
	}
	return w.refresh(ctx, conn)
}

func (w *watch) resubscribe(ctx context.Context, conn *naming.Conn) error {
	w.refilled = time.Now().Add(refillTime)
	return w.subscribe(ctx, conn)
}

// follow asks anew after each push, so an old list can never follow a newer one.
func (w *watch) follow(ctx context.Context, conn *naming.Conn) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-conn.Retired():
			return conn.Err()
		case <-conn.Pushed():
		case <-time.After(refreshInterval):
		}
		if err := w.refresh(ctx, conn); err != nil {
			return err
		}
	}
}

func (w *watch) refresh(ctx context.Context, conn *naming.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, w.cluster.Timeout)
	defer cancel()
	listed, err := conn.Instances(ctx, w.service)
	if err != nil {
		return err
	}
	var now []model.Instance
	seen := map[string]bool{} // Nacos lists an address twice if two connections describe it differently.
	add := func(in model.Instance) {
		if addr := fmt.Sprint(in.Ip, " ", in.Port); !seen[addr] {
			seen[addr], now = true, append(now, in)
		}
	}
	for _, in := range listed {
		if in.Enable && in.Healthy {
			add(in)
		}
	}
	if time.Now().Before(w.refilled) {
		for _, old := range w.known {
			add(old)
		}
	}
	w.known = now
	w.update(now)
	return nil
}
