package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/registry"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

const (
	settleTime   = 2 * time.Second
	readBackPace = 25 * time.Millisecond
)

// A registration keeps one instance listed from Register until Deregister. In between,
// cluster and conn belong to the goroutine in keep, the only one that
// registers; Deregister ends it first.
type registration struct {
	cfg       Config
	container *lifecycle.Container
	service   naming.Service
	instance  model.Instance

	log         *slog.Logger
	cluster     *naming.Cluster
	conn        *naming.Conn
	stopKeeping func()
}

func (r *registration) Name() string { return name }

func (r *registration) Register(ctx context.Context) error {
	at, err := registry.Locate(r.container.Steps(), name, r.cfg.Server, uint16(r.instance.Port))
	if err != nil {
		return err
	}
	if r.cluster, err = newCluster(r.cfg); err != nil {
		return err
	}
	r.instance.Port, r.instance.Metadata = uint64(at.Port), at.Metadata(r.instance.Metadata)
	chosenIP := r.instance.Ip
	conn, err := r.cluster.Connect(ctx, func(ctx context.Context, conn *naming.Conn) error {
		r.instance.Ip = cmp.Or(chosenIP, at.IP(conn.LocalIP()).String())
		return r.register(ctx, conn)
	})
	if errors.Is(err, naming.ErrDenied) {
		err = fmt.Errorf("%w; check nacos.username and nacos.password, and that the user may write to the namespace", err)
	}
	if err != nil {
		return fmt.Errorf("register %s with Nacos: %w", r.service.Name, err)
	}

	r.conn, r.log = conn, r.container.Logger().With("step", name, "service", r.service.Name, "addr", r.addr())
	r.log.Info("registered", "registry", r.conn.Addr())
	if chosenIP == "" && at.IP(conn.LocalIP()).IsLoopback() {
		r.log.Warn("only callers on this host can reach the registered address; set nacos.advertise_ip")
	}
	r.stopKeeping = registry.Background(ctx, r.keep)
	return nil
}

func newCluster(cfg Config) (*naming.Cluster, error) {
	servers, err := cfg.servers()
	if err != nil {
		return nil, err
	}
	tls, err := cfg.TLS.Client()
	if err != nil {
		return nil, fmt.Errorf("settings %s: %w", name, err)
	}
	return &naming.Cluster{Servers: servers, Username: cfg.Username, Password: cfg.Password, TLS: tls, Timeout: cfg.Timeout}, nil
}

func (r *registration) addr() string {
	return net.JoinHostPort(r.instance.Ip, strconv.FormatUint(r.instance.Port, 10))
}

func (r *registration) register(ctx context.Context, conn *naming.Conn) error {
	return conn.Register(ctx, r.service, r.instance)
}

// keep registers again whenever the connection fails, until ctx ends.
func (r *registration) keep(ctx context.Context) {
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-settled:
			if r.reclaim(ctx) != nil {
				settled = time.After(settleTime)
			}
			continue
		case <-r.conn.Retired():
		}
		r.log.Warn("reconnecting to the registry", "registry", r.conn.Addr(), "reason", r.conn.Err())
		conn := reconnect(ctx, r.cluster, r.register, func(err error) { r.log.Warn("cannot register; retrying", "error", err) })
		if conn == nil {
			return
		}
		// Closed last: a registry that was only slow still lists the instance.
		r.conn.Close()
		r.conn = conn
		r.log.Info("registered again", "registry", conn.Addr())
		settled = time.After(settleTime)
	}
}

// reclaim registers again if the instance is missing soon after a reconnect.
// r-nacos gives an address to the connection that registered it last. As it
// catches up, that can be an attempt that was given up, whose end unlists it.
func (r *registration) reclaim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	listed, err := r.conn.Instances(ctx, r.service)
	if err != nil || slices.ContainsFunc(listed, r.isOurs) {
		return err
	}
	r.log.Warn("the registry has dropped the instance; registering it")
	return r.register(ctx, r.conn)
}

// reconnect returns nil if ctx ends first.
func reconnect(ctx context.Context, cluster *naming.Cluster, use func(context.Context, *naming.Conn) error, failed func(error)) (conn *naming.Conn) {
	registry.Retry(ctx, func() (err error) {
		conn, err = cluster.Connect(ctx, use)
		return err
	}, failed)
	return conn
}

func (r *registration) Deregister(ctx context.Context) error {
	r.stopKeeping()
	if err := r.leave(ctx); err != nil {
		return fmt.Errorf("deregistration of %s from %s failed: %w", r.addr(), r.service.Name, err)
	}
	r.log.Info("deregistered")
	return nil
}

func (r *registration) leave(ctx context.Context) error {
	err := r.conn.Err()
	if err == nil {
		err = r.deregister(ctx, r.conn)
	}
	r.conn.Close()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("at %s: %w", r.conn.Addr(), err)
	if ctx.Err() != nil {
		return err
	}
	// The instance goes with its connection. A new one can confirm that.
	conn, again := r.cluster.Connect(ctx, r.deregister)
	if again != nil {
		return fmt.Errorf("%w; then %w", err, again)
	}
	conn.Close()
	return nil
}

// deregister returns nil once the registry no longer lists the instance. Nacos
// acknowledges a change before its answers show it.
func (r *registration) deregister(ctx context.Context, conn *naming.Conn) error {
	if err := conn.Deregister(ctx, r.service, r.instance); err != nil {
		return err
	}
	for seen := false; ; seen = true {
		listed, err := conn.Instances(ctx, r.service)
		switch {
		case err != nil && seen:
			return fmt.Errorf("the registry still listed the instance when it last answered: %w", err)
		case err != nil:
			return fmt.Errorf("read the registry back: %w", err)
		case !slices.ContainsFunc(listed, r.isOurs):
			return nil
		}
		naming.Sleep(ctx, readBackPace) // if ctx ends, the next query says so
	}
}

func (r *registration) isOurs(in model.Instance) bool {
	return in.Ip == r.instance.Ip && in.Port == r.instance.Port
}
