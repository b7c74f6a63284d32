package zookeeper

import (
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/registry"
)

// Config is the "zookeeper" section of the settings.
type Config struct {
	// Addrs are the host:port of each server.
	Addrs []string `yaml:"addrs"`
	// Username and Password are a digest login. With one, only that user can
	// change the instance's node.
	Username string        `yaml:"username"`
	Password config.Secret `yaml:"password"`
	TLS      config.TLS    `yaml:"tls"`
	// Timeout limits one attempt to register or to read a list.
	Timeout time.Duration `yaml:"timeout"`
	// SessionTimeout is how long a killed instance stays listed.
	SessionTimeout time.Duration `yaml:"session_timeout"`
	// StopTimeout limits deregistration.
	StopTimeout time.Duration `yaml:"stop_timeout"`

	// Root is the node that holds the services.
	Root string `yaml:"root"`
	// Register false is for an app that only calls other services.
	Register bool `yaml:"register"`
	// Service is the name that callers look up. Registering requires it.
	Service string `yaml:"service"`
	// Weight is the instance's share of the traffic, from 0 to 10000.
	Weight float64 `yaml:"weight"`
	// Metadata is given to callers with the address.
	Metadata map[string]string `yaml:"metadata"`

	// Server names the step to announce, if the app has several servers.
	Server string `yaml:"server"`
	// AdvertiseIP replaces the IP that the server listens on or, if that is
	// every interface, this host's IP on the route to ZooKeeper.
	AdvertiseIP string `yaml:"advertise_ip"`
	// AdvertisePort, unless 0, replaces the port that the server listens on.
	AdvertisePort uint16 `yaml:"advertise_port"`
}

const maxWeight = 10000

func defaults() Config {
	return Config{
		Addrs:          []string{"127.0.0.1:2181"},
		Timeout:        5 * time.Second,
		SessionTimeout: 15 * time.Second,
		StopTimeout:    3 * time.Second,
		Root:           "/services",
		Register:       true,
		Weight:         1,
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Register && strings.TrimSpace(c.Service) == "":
		return errors.New("service is not set; set zookeeper.service to the name that callers look up")
	case !path.IsAbs(c.Root) || path.Clean(c.Root) != c.Root:
		return fmt.Errorf("root is %q; want a path such as /services", c.Root)
	case !(c.Weight >= 0 && c.Weight <= maxWeight): // refuses NaN too
		return fmt.Errorf("weight is %v; want 0 to %d", c.Weight, maxWeight)
	case (c.Username == "") != (c.Password == ""):
		return errors.New("username and password go together; set both")
	case c.Timeout <= 0 || c.StopTimeout <= 0:
		return errors.New("timeout and stop_timeout must be more than 0")
	case c.SessionTimeout < time.Second || c.SessionTimeout > time.Hour:
		return errors.New("session_timeout must be from 1s to 1h")
	case len(c.Addrs) == 0:
		return errors.New("addrs is empty; list the host:port of each ZooKeeper server")
	}
	for i, addr := range c.Addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil || strings.ContainsAny(addr, "/@ ") {
			return fmt.Errorf("addrs, item %d: want host:port, such as 127.0.0.1:2181; a chroot goes into root", i+1)
		}
	}
	_, err := c.nodeOf(c.Service)
	return errors.Join(err, registry.CheckAdvertiseIP(c.AdvertiseIP))
}

// nodeOf returns the path of the node that holds a service's instances.
func (c Config) nodeOf(service string) (string, error) {
	if strings.Contains(service, "/") || service == "." || service == ".." {
		return "", fmt.Errorf("%q cannot name a service in ZooKeeper, where it is one element of a path", service)
	}
	return path.Join(c.Root, service), nil
}
