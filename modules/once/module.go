// Package once runs work in a transaction with a record of it, so that a repeat changes nothing:
// HTTP requests by their Idempotency-Key and, through kafka.Once, messages.
package once

import (
	"database/sql"
	"errors"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/tables"
)

const name = "once" // of the step, and of the settings' section

// Config is the "once" section of the settings.
type Config struct {
	// KeepRequests and KeepMessages are how long a record lasts. The latter is for [Records.Do] too.
	KeepRequests time.Duration `yaml:"keep_requests"`
	KeepMessages time.Duration `yaml:"keep_messages"`
	// Scope tells this service's records from another's in the same database.
	Scope string `yaml:"scope"`
	// Wait is how long a request may wait for the database, or for another with its key, before it is refused.
	Wait time.Duration `yaml:"wait"`
	// MaxBody limits a request's body, in bytes.
	MaxBody int64 `yaml:"max_body"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if min(c.KeepRequests, c.KeepMessages, c.Wait) <= 0 || c.MaxBody <= 0 {
		return errors.New("keep_requests, keep_messages, wait and max_body must be more than 0")
	}
	return nil
}

// Module provides *[Records], which are kept in the app's *sql.DB. Its section and its step are "once".
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), fx.Provide(newRecords), fx.Invoke(func(*Records) {}),
		metric.Provide((*Records).samples), tables.Offer(func(*config.Source) []tables.Schema { return []tables.Schema{schema} }))
}

func newRecords(c *lifecycle.Container, src *config.Source, db *sql.DB) (*Records, error) {
	// Kafka keeps a message for seven days by default.
	r := &Records{plain: db, log: c.Logger().With("step", name),
		cfg: Config{Scope: tables.Program(), KeepRequests: 24 * time.Hour, KeepMessages: 8 * 24 * time.Hour, Wait: 2 * time.Second, MaxBody: 4 << 20}}
	c.Append(lifecycle.Hook{Name: name, Stage: lifecycle.Store, Independent: true, OnStart: r.start, OnStop: r.stop})
	return r, src.Decode(name, &r.cfg)
}
