// Package migrate applies an app's SQL migrations with [goose], before anything takes work.
// Replicas that start together take turns, so each file is applied once.
package migrate

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"regexp"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/tables"
)

const name = "migrate" // of the step, and of the settings' section

// Config is the "migrate" section of the settings.
type Config struct {
	// AtStart false leaves migrating to a job. The start then fails if a file has not been applied.
	AtStart bool `yaml:"at_start"`
	// Only makes the program that job: it migrates, starts nothing else, and exits.
	Only bool `yaml:"only"`
	// OutOfOrder applies a file whose number is below one that has been applied, where that is otherwise an error.
	OutOfOrder bool `yaml:"out_of_order"`
	// Table records what has been applied.
	Table string `yaml:"table"`
}

var validTable = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$`)

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if !validTable.MatchString(c.Table) {
		return errors.New("table must be a name of small letters, digits and '_'")
	}
	return nil
}

// Module adds the step "migrate", which applies the app's [Files] to its *sql.DB.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), fx.Provide(newMigrator), fx.Invoke(func(*migrator) {}), metric.Provide((*migrator).samples))
}

// Files gives the module the .sql files in fsys and below, in goose's form and with names
// such as 00001_orders.sql. It is usually an [embed.FS].
func Files(fsys fs.FS) fx.Option {
	return fx.Options(fx.Supply(fx.Annotated{Group: "lastcall.migrations", Target: source{fsys}}), fx.Invoke(func(p optional) error {
		if p.Migrator == nil {
			return errors.New("migrate.Files needs migrate.Module(); add that to fx.New")
		}
		return nil
	}))
}

type source struct{ fs.FS }

type optional struct {
	fx.In
	Migrator *migrator `optional:"true"`
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	DB        *sql.DB
	Files     []source `group:"lastcall.migrations"`
}

func newMigrator(p params, offered tables.All) (*migrator, error) {
	m := &migrator{cfg: Config{AtStart: true, Table: "goose_db_version"}, db: p.DB, schemas: offered.Schemas, log: p.Container.Logger().With("step", name)}
	if err := p.Source.Decode(name, &m.cfg); err != nil {
		return nil, err
	}
	files, unusable := gather(p.Files)
	p.Container.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Store,
		Independent: true,
		Only:        m.cfg.Only,
		Check:       func([]lifecycle.Status) error { return unusable },
		OnStart: func(ctx context.Context) error {
			if unusable != nil {
				return unusable
			}
			return m.run(ctx, files)
		},
	})
	return m, nil
}
