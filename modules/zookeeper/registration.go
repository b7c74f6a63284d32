package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/registry"
)

// A registration keeps one node in place from Register until Deregister.
type registration struct {
	cfg       Config
	container *lifecycle.Container
	id        string // in the node's name, for the life of the process
	step      string // that it belongs to, and whose section has its advertise_port
	// describe returns the node's path and its content.
	describe func(ip string, at registry.Endpoint) (path string, data []byte, err error)

	node   string // its path, once it is known
	data   []byte
	log    *slog.Logger
	keeper *keeper
}

func (r *registration) Name() string { return name }

func (r *registration) Register(ctx context.Context) error {
	at, err := registry.Locate(r.container.Steps(), r.step, r.cfg.Server, r.cfg.AdvertisePort)
	if err != nil {
		return err
	}
	r.log = r.container.Logger().With("step", r.step)
	if !springReads(r.cfg.Weight) && r.step == name {
		r.log.Warn("Spring Cloud callers take this weight for 1; if there are any, set zookeeper.weight to a whole number of 1 or more", "weight", r.cfg.Weight)
	}
	k, err := keep(ctx, r.cfg, r.log, func(s *session, changed watchFunc) error { return r.place(s, at, changed) })
	if err != nil {
		return fmt.Errorf("register %s with ZooKeeper: %w", r.cfg.Service, err)
	}
	r.keeper = k
	return nil
}

// place makes sure that the node exists and belongs to this session.
func (r *registration) place(s *session, at registry.Endpoint, changed watchFunc) (err error) {
	if _, _, err := s.Exists("/"); err != nil { // until a request has been answered, there may be no socket
		return err
	}
	ip := cmp.Or(r.cfg.AdvertiseIP, at.IP(s.localIP()).String())
	if r.node, r.data, err = r.describe(ip, at); err != nil {
		return err
	}
	exists, stat, err := s.Exists(r.node)
	if err != nil {
		return err
	}
	if !exists || stat.EphemeralOwner != s.SessionID() {
		if err := r.create(s, exists); err != nil {
			return err
		}
		r.log.Info("registered", "node", r.node, "ip", ip, "port", at.Port, "registry", s.Server())
	}
	_, _, event, err := s.GetW(r.node)
	if err == nil {
		changed(event, nil)
	}
	return err
}

// create replaces a node that would go with an earlier session.
func (r *registration) create(s *session, replace bool) error {
	if err := createAll(s, path.Dir(r.node)); err != nil {
		return err
	}
	acl := zk.WorldACL(zk.PermAll)
	if r.cfg.Username != "" {
		acl = append(zk.AuthACL(zk.PermAll), zk.WorldACL(zk.PermRead)...)
	}
	var ops []any
	if replace {
		ops = append(ops, &zk.DeleteRequest{Path: r.node, Version: -1})
	}
	_, err := s.Multi(append(ops, &zk.CreateRequest{Path: r.node, Data: r.data, Acl: acl, Flags: zk.FlagEphemeral})...)
	return err
}

// createAll creates what is missing of a path, each node with its parent's ACL.
func createAll(s *session, dir string) error {
	if exists, _, err := s.Exists(dir); exists || err != nil {
		return err
	}
	if err := createAll(s, path.Dir(dir)); err != nil {
		return err
	}
	acl, _, err := s.GetACL(path.Dir(dir))
	if err == nil {
		_, err = s.Create(dir, nil, zk.FlagPersistent, acl)
	}
	return ignore(err, zk.ErrNodeExists)
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (r *registration) Deregister(ctx context.Context) error {
	// A write is acknowledged only once a quorum has it, so there is nothing to read back.
	remove := func(s *session) error { return ignore(s.Delete(r.node, -1), zk.ErrNoNode) }
	s := r.keeper.stop()
	err := context.Cause(s.usable)
	if err == nil {
		err = s.do(ctx, func() error { return remove(s) })
	}
	if s.close(ctx); err != nil && ctx.Err() == nil {
		if s, err = connect(ctx, r.cfg, remove); err == nil {
			s.close(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("deregistration from %s failed, so %s may stay until its session expires: %w", r.cfg.Service, r.node, err)
	}
	r.log.Info("deregistered", "node", r.node)
	return nil
}
