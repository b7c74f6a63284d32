package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	_ "github.com/lastcall/lastcall/modules/sqldb/sqlite"
)

func Example() {
	var db *sql.DB
	app := fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		sqldb.Module(),
		config.Set("sql.driver", "sqlite"),
		config.Set("sql.dsn", ":memory:"),
		fx.Populate(&db),
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}

	var answer int
	err := db.QueryRowContext(ctx, "SELECT 6 * 7").Scan(&answer)
	fmt.Println(answer, err)

	fmt.Println(app.Stop(ctx))
	// Output:
	// 42 <nil>
	// <nil>
}

func ExampleNamed() {
	type databases struct {
		fx.In
		Main    *sql.DB
		Reports *sql.DB `name:"reports"`
	}
	app := fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		sqldb.Module(),
		sqldb.Named("reports"), // reads sql.named.reports
		config.Adjust("sql.named.reports", func(c *pgx.ConnConfig) {
			c.ConnectTimeout = 3 * time.Second
		}),
		fx.Invoke(func(dbs databases) { fmt.Println(dbs.Main != dbs.Reports) }),
	)
	fmt.Println(app.Err())
	// Output:
	// true
	// <nil>
}
