package redis

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/config"
)

// Config is the section redis, or redis.named.NAME.
type Config struct {
	// Addrs are host:port of one server, of some nodes of a cluster, or of the sentinels.
	Addrs []string `yaml:"addrs"`
	// Cluster says that a single address leads to a cluster. Several addresses imply it.
	Cluster bool `yaml:"cluster"`
	// Sentinel, when it names a master, says that Addrs are sentinels.
	Sentinel Sentinel `yaml:"sentinel"`
	// Username is the ACL user; empty is the default user.
	Username string `yaml:"username"`
	// Password is that user's.
	Password config.Secret `yaml:"password"`
	// DB is the database's number. A cluster has only 0.
	DB int `yaml:"db"`
	// TLS applies to servers and sentinels alike.
	TLS config.TLS `yaml:"tls"`
	// PoolSize is the connections kept to each server; 0 is go-redis's default.
	PoolSize int `yaml:"pool_size"`
	// StartTimeout is how long the start waits for Redis to answer.
	StartTimeout time.Duration `yaml:"start_timeout"`
}

// Sentinel is the subsection sentinel.
type Sentinel struct {
	// Master is the name under which the sentinels know the master.
	Master string `yaml:"master"`
	// Username is the sentinels' own ACL user.
	Username string `yaml:"username"`
	// Password is the sentinels' own password.
	Password config.Secret `yaml:"password"`
}

func defaults() Config {
	return Config{Addrs: []string{"127.0.0.1:6379"}, StartTimeout: 10 * time.Second}
}

// Validate reports a value that is out of range, or values that contradict each other.
func (c Config) Validate() error {
	for i, addr := range c.Addrs {
		if !isHostPort(addr) { // Not quoted: it may be a URL with a password.
			return fmt.Errorf("addrs: entry %d is not host:port, as in 127.0.0.1:6379; username, password, db and tls are settings of their own", i+1)
		}
	}
	sentinel := c.Sentinel.Master != ""
	switch {
	case len(c.Addrs) == 0:
		return errors.New("addrs is empty; give at least one host:port")
	case sentinel && c.Cluster:
		return errors.New("cluster and sentinel.master are both set; choose one")
	case !sentinel && c.Sentinel != Sentinel{}:
		return errors.New("sentinel has credentials but no master; set sentinel.master")
	case c.DB < 0 || c.PoolSize < 0:
		return errors.New("db and pool_size cannot be negative")
	case c.DB != 0 && !sentinel && (c.Cluster || len(c.Addrs) > 1):
		return fmt.Errorf("db is %d, but a cluster has only database 0", c.DB)
	case c.StartTimeout <= 0:
		return fmt.Errorf("start_timeout is %s; it must be positive", c.StartTimeout)
	}
	return nil
}

func isHostPort(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || strings.ContainsAny(host, "@/ ") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

func (c Config) options() *redis.UniversalOptions {
	return &redis.UniversalOptions{
		Addrs:                 c.Addrs,
		IsClusterMode:         c.Cluster,
		MasterName:            c.Sentinel.Master,
		SentinelUsername:      c.Sentinel.Username,
		SentinelPassword:      string(c.Sentinel.Password),
		Username:              c.Username,
		Password:              string(c.Password),
		DB:                    c.DB,
		PoolSize:              c.PoolSize,
		DialTimeout:           5 * time.Second,
		ContextTimeoutEnabled: true, // Otherwise go-redis ignores a caller's deadline.
	}
}
