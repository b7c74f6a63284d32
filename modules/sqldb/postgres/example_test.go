package postgres_test

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
)

func Example() {
	fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		sqldb.Module(),
		config.Set("sql.driver", "postgres"),
		config.Set("sql.dsn", "postgres://orders@127.0.0.1:5432/orders"),
		config.Adjust("sql", func(c *pgx.ConnConfig) {
			c.RuntimeParams["application_name"] = "orders"
			fmt.Println(c.Host, c.Database)
		}),
	)
	// Output: 127.0.0.1 orders
}
