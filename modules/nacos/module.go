// Package nacos lists a service in a Nacos 2 or 3 registry while it can serve, and
// lets the client module find other services there.
//
// The step "nacos" registers the app's server once everything else has
// started, and again whenever the connection to Nacos is lost. It reads the
// registration back, and logs when an operator leaves it without traffic. It is
// the first to stop: it deregisters, reads the registry back to confirm, and
// never registers again, while the server goes on serving callers that have not
// noticed yet.
//
// With nacos.config.enabled, Nacos is also a source of the app's settings, which the step "nacos.config" follows.
//
// The settings are in [Config]. To change the SDK's model.Instance before it
// is registered, use config.Adjust with the key "nacos". Its Ip and Port are
// empty then, unless set, and are filled in at the start if they still are.
package nacos

import (
	"errors"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/need"
	_ "github.com/lastcall/lastcall/modules/internal/rpcwatch" // gRPC logs with the app
	"github.com/lastcall/lastcall/modules/registry"
)

// name is the module's step, and its section of the settings.
const name = "nacos"

// Module adds the step "nacos" to an app. The app needs a server, such as
// httpserver.Module, and the setting nacos.service.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), registry.Provide[*registration](newRegistration), directory.Provide(newDirectory),
		fx.Provide(func() *remote { return new(remote) }, func(r *remote) config.Remote { return r }),
		fx.Invoke(install, followSettings))
}

func install(c *lifecycle.Container, r *registration) {
	if r.cfg.Register {
		step := registry.Step(r, r.cfg.StopTimeout)
		step.Check = func(steps []lifecycle.Status) error {
			_, err := registry.Locate(steps, name, r.cfg.Server, uint16(r.instance.Port))
			return err
		}
		c.Append(step)
	}
}

func newRegistration(c *lifecycle.Container, settings *config.Source) (*registration, error) {
	cfg := defaults()
	if err := settings.Decode(name, &cfg); err != nil {
		return nil, err
	}
	r := &registration{
		step:      name,
		cfg:       cfg,
		container: c,
		service:   cfg.service(cfg.Service),
		instance: model.Instance{
			Ip:          cfg.AdvertiseIP,
			Port:        uint64(cfg.AdvertisePort),
			ClusterName: cfg.Cluster,
			Weight:      cfg.Weight,
			Metadata:    cfg.Metadata,
			Healthy:     true,
			Enable:      true,
			Ephemeral:   true,
		},
	}
	if r.instance.Metadata == nil {
		r.instance.Metadata = map[string]string{}
	}
	settings.Apply(name, &r.instance)
	r.givenIP = r.instance.Ip
	if !r.instance.Ephemeral {
		return nil, errors.New("nacos: the instance must stay ephemeral, or it would be listed after a crash")
	}
	return r, nil
}
