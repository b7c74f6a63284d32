package nacos

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
	"github.com/lastcall/lastcall/modules/registry"
)

// Config is the "nacos" section of the settings.
type Config struct {
	// Addrs are the host:port of each Nacos server's HTTP port. gRPC is on
	// that port + 1000.
	Addrs []string `yaml:"addrs"`
	// ContextPath is where the server's HTTP API, and so its login, is. Empty
	// or "/" is the root.
	ContextPath string `yaml:"context_path"`
	// Username and Password are for a Nacos that has authentication on.
	Username string        `yaml:"username"`
	Password config.Secret `yaml:"password"`
	// TLS applies to both ports.
	TLS config.TLS `yaml:"tls"`
	// Timeout is how long one server has to take a registration or to answer
	// a health check, before the next is tried.
	Timeout time.Duration `yaml:"timeout"`
	// StopTimeout limits deregistration, so that a frozen registry does not
	// use up the time that requests need to finish.
	StopTimeout time.Duration `yaml:"stop_timeout"`

	// Register false is for an app that only calls other services.
	Register bool `yaml:"register"`
	// Service is the name that callers look up. Registering requires it.
	Service string `yaml:"service"`
	// Namespace is a namespace's ID. Empty is "public".
	Namespace string `yaml:"namespace"`
	// Group is the service's group.
	Group string `yaml:"group"`
	// Cluster is the instance's cluster within the service.
	Cluster string `yaml:"cluster"`
	// Weight is the instance's share of the traffic, from 0 to 10000.
	Weight float64 `yaml:"weight"`
	// Metadata is given to callers with the address.
	Metadata map[string]string `yaml:"metadata"`

	// Server names the step to announce, if the app has several servers.
	Server string `yaml:"server"`
	// AdvertiseIP replaces the IP that the server listens on or, if that is
	// every interface, this host's IP on the route to Nacos.
	AdvertiseIP string `yaml:"advertise_ip"`
	// AdvertisePort, unless 0, replaces the port that the server listens on.
	AdvertisePort uint16 `yaml:"advertise_port"`

	// Settings says which of the service's settings are kept in Nacos.
	Settings SettingsConfig `yaml:"config"`
}

const maxWeight = 10000

func defaults() Config {
	return Config{
		Addrs:       []string{"127.0.0.1:8848"},
		ContextPath: "/nacos",
		Timeout:     5 * time.Second,
		StopTimeout: 3 * time.Second,
		Register:    true,
		Group:       constant.DEFAULT_GROUP,
		Cluster:     "DEFAULT",
		Weight:      1,
		Settings:    SettingsConfig{Group: constant.DEFAULT_GROUP, Extension: "yaml"},
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Register && strings.TrimSpace(c.Service) == "":
		return errors.New("service is not set; set nacos.service to the name that callers look up")
	case strings.Contains(c.Service+" "+c.Group, constant.SERVICE_INFO_SPLITER):
		return errors.New("service and group cannot hold @@; give the group in nacos.group and the name in nacos.service")
	case c.Group == "" || c.Cluster == "":
		return errors.New("group and cluster cannot be empty; leave them out for the defaults")
	case !(c.Weight >= 0 && c.Weight <= maxWeight): // refuses NaN too
		return fmt.Errorf("weight is %v; want 0 to %d", c.Weight, maxWeight)
	case (c.Username == "") != (c.Password == ""):
		return errors.New("username and password go together; set both")
	case strings.ContainsAny(c.ContextPath, ":?# "): // not quoted: a URL may hold a password
		return errors.New("context_path is not a path; want one such as /nacos, or / for none")
	case c.Timeout <= 0 || c.StopTimeout <= 0:
		return errors.New("timeout and stop_timeout must be more than 0")
	}
	_, err := c.servers()
	return errors.Join(err, registry.CheckAdvertiseIP(c.AdvertiseIP), c.validateSettings())
}

// service gives the full name of a service. Over gRPC Nacos takes the namespace
// literally, and no Java caller looks in the one named "".
func (c Config) service(name string) naming.Service {
	return naming.Service{Namespace: cmp.Or(c.Namespace, constant.DEFAULT_NAMESPACE_ID), Group: c.Group, Name: name}
}

func (c Config) servers() ([]naming.Server, error) {
	if len(c.Addrs) == 0 {
		return nil, errors.New("addrs is empty; list the host:port of each Nacos server")
	}
	servers := make([]naming.Server, len(c.Addrs))
	for i, addr := range c.Addrs {
		var err error
		if servers[i], err = naming.ParseServer(addr); err != nil {
			return nil, fmt.Errorf("addrs, item %d: %w", i+1, err)
		}
	}
	return servers, nil
}
