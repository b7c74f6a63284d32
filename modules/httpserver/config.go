package httpserver

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// Config is the section http, or http.named.NAME. The timeouts are those of
// http.Server.
type Config struct {
	Addr              string        `yaml:"addr"`
	ReadHeaderTimeout time.Duration `yaml:"read_header_timeout"`
	ReadTimeout       time.Duration `yaml:"read_timeout"`
	// WriteTimeout is off by default, because it would cut streams short.
	WriteTimeout time.Duration `yaml:"write_timeout"`
	IdleTimeout  time.Duration `yaml:"idle_timeout"`
	// ProbePaths are the paths of health checks, which do not prolong the wait.
	ProbePaths []string   `yaml:"probe_paths"`
	TLS        config.TLS `yaml:"tls"`
}

func defaultConfig() Config {
	return Config{
		Addr:              ":8080",
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute, // above Go clients' 90 s, so that they close first
		ProbePaths:        wire.ProbePaths(),
	}
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if c.Addr == "" {
		return fmt.Errorf(`addr %w; write it as ":8080" or "127.0.0.1:8080"`, config.ErrNotSet)
	}
	if _, _, err := net.SplitHostPort(c.Addr); err != nil {
		return fmt.Errorf(`addr is %q; write it as ":8080" or "127.0.0.1:8080"`, c.Addr)
	}
	if min(c.ReadHeaderTimeout, c.ReadTimeout, c.WriteTimeout, c.IdleTimeout) < 0 {
		return errors.New("a timeout cannot be negative")
	}
	return nil
}
