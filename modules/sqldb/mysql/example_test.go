package mysql_test

import (
	"fmt"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
)

func Example() {
	fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		sqldb.Module(),
		config.Set("sql.driver", "mysql"),
		config.Set("sql.dsn", "orders@tcp(127.0.0.1)/orders"),
		config.Adjust("sql", func(c *mysql.Config) {
			c.ParseTime = true
			fmt.Println(c.Addr, c.DBName)
		}),
	)
	// Output: 127.0.0.1:3306 orders
}
