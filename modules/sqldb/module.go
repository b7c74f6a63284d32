// Package sqldb provides a [*database/sql.DB] that is checked at start and
// closed only once nothing uses it.
//
// It links no driver. Import the one that sql.driver names:
//
//	import _ "github.com/lastcall/lastcall/modules/sqldb/postgres" // or mysql, or sqlite
package sqldb

import (
	"database/sql"
	"fmt"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// Module provides a [*sql.DB] set up by the section sql. Its step is "sql".
func Module() fx.Option {
	return module("sql", "sql", "")
}

// Named provides a further [*sql.DB], tagged name:"NAME" and set up by the
// section sql.named.NAME, which inherits nothing from sql. Its step is "sql.NAME".
func Named(name string) fx.Option {
	return module("sql."+name, "sql.named."+name, fmt.Sprintf("name:%q", name))
}

func module(step, key, tag string) fx.Option {
	provide := func(c *lifecycle.Container, src *config.Source, w watchers.In) (*sql.DB, error) {
		s, err := newStore(src, key, c.Logger(), w.Tracer)
		if err != nil {
			return nil, err
		}
		if w.Metrics != nil {
			w.Metrics.Add(func() []metric.Sample { return s.samples(step) })
		}
		c.Append(lifecycle.Hook{
			Name:        step,
			Stage:       lifecycle.Store,
			Independent: true,
			OnStart:     s.start,
			Check:       func([]lifecycle.Status) error { return s.unusable },
			OnStop:      s.stop,
			Work:        s.work,
		})
		return s.db, nil
	}
	return fx.Module(step,
		need.Lifecycle("sqldb"),
		fx.Provide(fx.Annotate(provide, fx.ResultTags(tag))),
		claim.Offer(func(db *sql.DB) claim.Source { return claim.InSQL(step, db) }, tag),
		fx.Invoke(fx.Annotate(func(*sql.DB) {}, fx.ParamTags(tag))),
	)
}
