package nacos

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/loop"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
	"github.com/lastcall/lastcall/modules/registry"
)

// A registration keeps one instance listed from Register until Deregister. In
// between, its fields belong to the goroutine in keep, the only one that
// registers; Deregister ends it first.
type registration struct {
	step      string // that it belongs to, and whose section has its advertise_port
	cfg       Config
	container *lifecycle.Container
	service   naming.Service
	instance  model.Instance // as the settings describe it

	givenIP string // the instance's, before Register has filled it in

	listed   *model.Instance // as the registry last showed it; nil if it never has
	standing standing        // as last logged
	renewals int

	log         *slog.Logger
	cluster     *naming.Cluster
	conn        *naming.Conn
	stopKeeping func()
}

func (r *registration) Name() string { return name }

func (r *registration) Register(ctx context.Context) error {
	at, err := registry.Locate(r.container.Steps(), r.step, r.cfg.Server, uint16(r.instance.Port))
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
		// First, so that a user who may only write is never listed.
		if _, err := conn.Instances(ctx, r.service); err != nil {
			return fmt.Errorf("read the registry: %w", err)
		}
		return r.register(ctx, conn)
	})
	if err != nil {
		return fmt.Errorf("register %s with Nacos: %w", r.service.Name, err)
	}
	r.conn = conn
	own, err := r.confirm(ctx)
	if err != nil {
		conn.Close()
		return fmt.Errorf("register %s with Nacos: at %s: read the registry back: %w", r.service.Name, conn.Addr(), err)
	}

	r.log = r.container.Logger().With("step", r.step, "service", r.service.Name, "addr", r.addr())
	r.log.Info("registered", "registry", conn.Addr())
	if chosenIP == "" && at.IP(conn.LocalIP()).IsLoopback() {
		r.log.Warn("only callers on this host can reach the registered address; set nacos.advertise_ip")
	}
	r.standing = called // so that a restore which brings no traffic says so again
	r.note(own)
	r.stopKeeping = loop.Background(ctx, r.keep)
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
	return &naming.Cluster{
		Servers: servers, ContextPath: cfg.ContextPath, Username: cfg.Username, Password: cfg.Password, TLS: tls, Timeout: cfg.Timeout,
	}, nil
}

func (r *registration) addr() string {
	return net.JoinHostPort(r.instance.Ip, strconv.FormatUint(r.instance.Port, 10))
}

// register lists the instance on conn, and asks for pushes about its service,
// which tell when an operator has changed it. It can be repeated.
func (r *registration) register(ctx context.Context, conn *naming.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	if err := conn.Register(ctx, r.service, r.announcement()); err != nil {
		return err
	}
	return conn.Subscribe(ctx, r.service)
}

func (r *registration) isOurs(in model.Instance) bool {
	return in.Ip == r.instance.Ip && in.Port == r.instance.Port
}
