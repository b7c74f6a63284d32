package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/tracing"
	"github.com/lastcall/lastcall/modules/sqldb/internal/drivers"
)

// parse hands the settings to the driver that they name. It connects to nothing.
func parse(src *config.Source, key string, cfg Config, log *slog.Logger, tracer tracing.Tracer) (drivers.Database, error) {
	// An Adjust that is never applied fails the start. One written for
	// PostgreSQL must not do so when development swaps in SQLite, nor hide a
	// missing DSN, so those that find no real struct get a blank one.
	var adjusted string
	defer func() {
		for name, d := range drivers.Linked {
			if name != adjusted {
				src.Apply(key, d.Blank())
			}
		}
	}()

	if cfg.DSN == "" {
		return drivers.Database{}, fmt.Errorf("%s.dsn %w: give it in lastcall.yaml or as %s", key, config.ErrNotSet, config.Variable(key+".dsn"))
	}
	d, err := find(cfg.Driver)
	if err != nil {
		return drivers.Database{}, fmt.Errorf("%s.driver %w", key, err)
	}
	if cfg.Driver == "sqlite" { // The files, meant for production, need not exist.
		cfg.TLS = config.TLS{}
	}
	tlsConfig, err := cfg.TLS.Client()
	if err != nil {
		return drivers.Database{}, fmt.Errorf("%s.%w", key, err)
	}
	database, err := d.Parse(drivers.Settings{
		DSN:      string(cfg.DSN),
		Password: string(cfg.Password),
		TLS:      tlsConfig,
		Log:      log,
		Tracer:   tracer,
		Adjust: func(target any) {
			adjusted = cfg.Driver
			src.Apply(key, target)
		},
	})
	if err != nil {
		return drivers.Database{}, fmt.Errorf("%s.dsn is not valid for %s: %w", key, cfg.Driver, err)
	}
	return database, nil
}

// find returns the named driver, or an error that reads on from the setting's key.
func find(name string) (drivers.Driver, error) {
	if d, ok := drivers.Linked[name]; ok {
		return d, nil
	}
	switch {
	case name == "sqlite" && slices.Contains(sql.Drivers(), name):
		return drivers.Driver{Parse: parseSQLite}, nil
	case name == "postgres" || name == "mysql" || name == "sqlite":
		path := reflect.TypeFor[Config]().PkgPath() + "/" + name
		return drivers.Driver{}, fmt.Errorf("is %s, which this program does not link; add: import _ %q", name, path)
	default:
		return drivers.Driver{}, fmt.Errorf("is %q; it must be postgres, mysql or sqlite", name)
	}
}

// failing is the connector of a database whose settings are unusable. Code
// that queries before the start gets the same error as the start.
type failing struct{ err error }

func (f failing) Connect(context.Context) (driver.Conn, error) { return nil, f.err }
func (f failing) Open(string) (driver.Conn, error)             { return nil, f.err }
func (f failing) Driver() driver.Driver                        { return f }
