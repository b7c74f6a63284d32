// Package outbox stores a Kafka message in the transaction that it tells of, and publishes it once that
// has committed: at least once, and in order for each key, whichever replica is killed.
package outbox

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/tables"
	"github.com/lastcall/lastcall/modules/internal/watchers"
	"github.com/lastcall/lastcall/modules/kafka"
)

const name = "outbox" // of the step, and of the settings' section

// Config is the "outbox" section of the settings.
type Config struct {
	// Table holds the messages, and the table of that name and "_held" those that have failed.
	Table string `yaml:"table"`
	// Batch is the most messages that are read and sent together.
	Batch int `yaml:"batch"`
	// Poll is how often an idle replica looks for what another has left.
	Poll time.Duration `yaml:"poll"`
	// ClaimTimeout is how long a relay that has died holds up the others.
	ClaimTimeout time.Duration `yaml:"claim_timeout"`
}

var validTable = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,49}$`)

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	switch {
	case !validTable.MatchString(c.Table):
		return errors.New("table must be a name of up to 50 small letters, digits and '_'")
	case c.Batch < 1 || c.Batch > 10_000:
		return errors.New("batch must be from 1 to 10000")
	case c.Poll < time.Millisecond || c.ClaimTimeout < 100*time.Millisecond:
		return errors.New("poll must be at least 1ms, and claim_timeout at least 100ms")
	}
	return nil
}

// Module provides *[Outbox]. The app needs a *sql.DB and kafka.Module. Its section and its step are "outbox".
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), fx.Provide(fx.Private, readConfig), fx.Provide(newOutbox), fx.Invoke(func(*Outbox) {}),
		metric.Provide((*Outbox).samples), tables.Offer(schemas))
}

func readConfig(src *config.Source) (Config, error) {
	cfg := Config{Table: "lastcall_outbox", Batch: 1000, Poll: time.Second, ClaimTimeout: 5 * time.Second}
	err := src.Decode(name, &cfg)
	return cfg, err
}

func newOutbox(c *lifecycle.Container, cfg Config, db *sql.DB, producer *kafka.Producer, w watchers.In) *Outbox {
	o := &Outbox{producer: producer, tracer: w.Tracer, commits: newCommits()}
	r := newRelay(cfg, producer, o.commits, c.Logger().With("step", name))
	o.relay = r
	c.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Client,
		Independent: true,
		OnStart: func(ctx context.Context) error {
			opened, err := tables.Open(ctx, db, schemas(cfg)...)
			if err == nil {
				r.store, r.claims = &store{opened, cfg.Table}, claim.SQL{DB: opened}
				o.store.Store(r.store)
				r.start()
			}
			return err
		},
		OnStop: r.stop,
		Force:  r.abort,
		Work: func() lifecycle.Work {
			return lifecycle.Work{Finished: r.sent.Load(), Stalled: r.age().Truncate(time.Second)}
		},
	})
	return o
}

func (o *Outbox) samples() []metric.Sample {
	return []metric.Sample{
		{Name: "lastcall_outbox_oldest_age_seconds", Help: "The age of the oldest message that has not been published, or 0.", Value: o.relay.age().Seconds()},
		{Name: "lastcall_outbox_held_total", Help: "Messages that this replica has held back, because they or earlier ones of their key were not sent.", Value: float64(o.relay.held.Load())},
	}
}
