package sqldb

import (
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/config"
)

// Config is the section sql, or sql.named.NAME.
type Config struct {
	// Driver is postgres, mysql or sqlite.
	Driver string `yaml:"driver"`
	// DSN says how to connect, in the driver's own syntax.
	DSN config.Secret `yaml:"dsn"`
	// Password replaces the one in the DSN, and needs no escaping.
	Password config.Secret `yaml:"password"`
	// TLS, when enabled, replaces the DSN's TLS options and rules out plain text.
	TLS config.TLS `yaml:"tls"`
	// MaxOpen limits the connections, in use and idle together.
	MaxOpen int `yaml:"max_open"`
	// MaxIdleTime is how long an unused connection is kept; 0 is for ever.
	MaxIdleTime time.Duration `yaml:"max_idle_time"`
	// MaxLifetime is the age at which a connection is replaced; 0 is never.
	MaxLifetime time.Duration `yaml:"max_lifetime"`
	// StartTimeout is how long the start waits for the database to answer.
	StartTimeout time.Duration `yaml:"start_timeout"`
}

func defaults() Config {
	return Config{
		MaxOpen:      20,
		MaxIdleTime:  5 * time.Minute,
		MaxLifetime:  30 * time.Minute,
		StartTimeout: 10 * time.Second,
	}
}

// Validate reports a value that is out of range. A missing driver or DSN is
// left to the start, so that an app can be built and inspected without them.
func (c Config) Validate() error {
	switch {
	case c.MaxOpen < 1:
		return fmt.Errorf("max_open is %d; it must be at least 1", c.MaxOpen)
	case c.MaxIdleTime < 0 || c.MaxLifetime < 0:
		return errors.New("max_idle_time and max_lifetime cannot be negative; 0 means no limit")
	case c.StartTimeout <= 0:
		return fmt.Errorf("start_timeout is %s; it must be positive", c.StartTimeout)
	}
	return nil
}
