// Package orders is the sample: it takes orders and completes each of them once.
package orders

import (
	"errors"
	"time"

	"github.com/lastcall/lastcall/config"
	"go.uber.org/fx"
)

// Module adds the sample to an app.
var Module = fx.Module("orders",
	config.Provide("app", Config{CacheTTL: 10 * time.Minute}),
	fx.Provide(newService, newStore, newWork),
	fx.Invoke(applySchemaAtStart),
	fx.Invoke(subscribe),
	fx.Invoke(addRoutes),
)

// Config is the app section of the settings.
type Config struct {
	WorkTime time.Duration `yaml:"work_time"`
	CacheTTL time.Duration `yaml:"cache_ttl"`
}

// Validate is called once the settings are read. An error fails the start.
func (c Config) Validate() error {
	if c.CacheTTL <= 0 {
		return errors.New("cache_ttl must be positive")
	}
	return nil
}
