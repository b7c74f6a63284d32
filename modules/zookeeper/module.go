// Package zookeeper lists a service in ZooKeeper while it can serve, and lets
// the client module find other services there. The nodes are those of Curator's
// service discovery, which Spring Cloud ZooKeeper uses.
//
// The step "zookeeper" creates an ephemeral node once everything else has
// started, and again after a lost session. It is the first to stop: it deletes
// the node, ends its session, and never registers again.
package zookeeper

import (
	"crypto/rand"
	"path"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/registry"
)

const name = "zookeeper" // of the step, and of the settings' section

// Module adds the step "zookeeper" to an app. The app needs a server, such as
// httpserver.Module, and the setting zookeeper.service.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), registry.Provide[*registration](newRegistration), directory.Provide(newDirectory), fx.Invoke(install))
}

func newRegistration(c *lifecycle.Container, settings *config.Source) (*registration, error) {
	r := &registration{cfg: defaults(), container: c, id: rand.Text(), step: name}
	r.describe = func(ip string, at registry.Endpoint) (string, []byte, error) {
		data, err := encode(r.cfg, r.id, ip, at)
		return path.Join(r.cfg.Root, r.cfg.Service, r.id), data, err
	}
	return r, settings.Decode(name, &r.cfg)
}

func install(c *lifecycle.Container, r *registration) {
	if r.cfg.Register {
		step := registry.Step(r, r.cfg.StopTimeout)
		step.Check = func(steps []lifecycle.Status) error {
			_, err := registry.Locate(steps, name, r.cfg.Server, r.cfg.AdvertisePort)
			return err
		}
		c.Append(step)
	}
}
