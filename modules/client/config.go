package client

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/registry"
)

// Config is the "client.NAME" section of the settings.
type Config struct {
	// Service is the name to look up. The default is the client's.
	Service string `yaml:"service"`
	// Registry is the name of one, such as "nacos". It is needed if the app has several.
	Registry string `yaml:"registry"`
	// Addrs is a fixed list of host:port, in the place of a registry.
	Addrs []string `yaml:"addrs"`
	// Retries is the most attempts after the first.
	Retries int `yaml:"retries"`
	// IdempotentMethods are gRPC methods that are safe to repeat, as
	// package.Service/Method, beside those whose idempotency_level says so.
	IdempotentMethods []string `yaml:"idempotent_methods"`
	// Warmup is how long a new instance takes to get its full weight.
	Warmup time.Duration `yaml:"warmup"`
	// ConnectTimeout is how long one instance has to take a connection.
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	// TLS expects the service's name in the certificate, unless it gives another.
	TLS config.TLS `yaml:"tls"`
}

const maxRetries = 10

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case strings.TrimSpace(c.Service) == "":
		return errors.New("service is empty; leave it out to look up the client's name")
	case c.Retries < 0 || c.Retries > maxRetries:
		return fmt.Errorf("retries is %d; want 0 to %d", c.Retries, maxRetries)
	case c.Warmup < 0 || c.ConnectTimeout <= 0:
		return errors.New("warmup cannot be negative, and connect_timeout must be more than 0")
	}
	for i, addr := range c.Addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil || strings.ContainsAny(addr, "/@ ") {
			return fmt.Errorf("addrs, item %d: want host:port, with no scheme, user or path", i+1)
		}
	}
	for _, method := range c.IdempotentMethods {
		if strings.Count(strings.TrimPrefix(method, "/"), "/") != 1 {
			return fmt.Errorf("idempotent_methods has %q; want package.Service/Method", method)
		}
	}
	return nil
}

// choose returns the registry to follow, or nil for a fixed list.
func (c Config) choose(key string, all []registry.Registry) (registry.Registry, error) {
	if len(c.Addrs) > 0 {
		return nil, nil
	}
	if c.Registry == "" { // Dubbo's names are of another kind
		all = slices.DeleteFunc(slices.Clone(all), func(r registry.Registry) bool { return r.Name() == directory.Step })
	}
	var names []string
	for _, r := range all {
		if r.Name() == c.Registry || c.Registry == "" && len(all) == 1 {
			return r, nil
		}
		names = append(names, r.Name())
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no registry to look in; add nacos.Module() or zookeeper.Module(), or set %[1]s.addrs", key)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("set %s.registry to one of this app's: %s", key, strings.Join(names, ", "))
}
