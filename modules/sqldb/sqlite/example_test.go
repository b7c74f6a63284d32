package sqlite_test

import (
	"database/sql"
	"fmt"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/sqlite"
)

func Example() {
	fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		sqldb.Module(),
		config.Set("sql.driver", "sqlite"),
		config.Set("sql.dsn", "file:orders.db?_pragma=busy_timeout(5000)"),
		fx.Invoke(func(db *sql.DB) { fmt.Printf("%T\n", db.Driver()) }),
	)
	// Output: *sqlite.Driver
}
