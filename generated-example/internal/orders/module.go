// Package orders is the sample: it takes orders and completes each of them once.
package orders

import (
	"database/sql"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/workerpool"
	"go.uber.org/fx"
)

// Module adds the sample to an app.
var Module = fx.Module("orders",
	config.Provide("app", Config{CacheTTL: 10 * time.Minute}),
	fx.Provide(newWork),
	fx.Invoke(addRoutes, subscribe),
)

// service is what the routes and the consumer work with.
type service struct {
	fx.In
	Config Config
	Work   Work
	DB     *sql.DB
	Once   *once.Records
	Outbox *outbox.Outbox
	Pool   *workerpool.Pool `name:"biz"`
	Redis  redis.UniversalClient
}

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
