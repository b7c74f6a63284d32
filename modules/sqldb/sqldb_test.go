package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/modules/sqldb"
	"github.com/lastcall/lastcall/modules/sqldb/internal/drivers"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	"github.com/lastcall/lastcall/test/tier"
)

var must = storetest.Must

func set(pairs ...string) fx.Option { return storetest.Set("sql", pairs...) }

func start(t *testing.T, opts ...fx.Option) (app *apptest.App, db *sql.DB) {
	t.Helper()
	app = apptest.Start(t, sqldb.Module(), fx.Populate(&db), fx.Options(opts...))
	return app, db
}

// table creates a table, and returns how to count its rows from outside the app under test.
func table(t *testing.T, database fx.Option) (name string, rows func() int) {
	_, db := start(t, database)
	name = storetest.Name()
	_, err := db.Exec("CREATE TABLE " + name + " (n INTEGER)")
	must(t, err)
	t.Cleanup(func() {
		_, err := db.Exec("DROP TABLE " + name)
		must(t, err)
	})
	return name, func() (n int) {
		must(t, db.QueryRow("SELECT COUNT(*) FROM "+name).Scan(&n))
		return n
	}
}

func TestStopWaitsForATransactionAndForCallersQueuedBehindIt(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		name, rows := table(t, database)
		insert := "INSERT INTO " + name + " VALUES (1)"

		var tx *sql.Tx
		app, db := start(t, database, set("max_open", "1"), storetest.WhileStopping(func() error { return tx.Commit() }))
		tx, err := db.Begin()
		must(t, err)
		_, err = tx.Exec(insert)
		must(t, err)
		queued := make(chan error, 1)
		go func() {
			_, err := db.Exec(insert)
			queued <- err
		}()
		apptest.Eventually(t, "a caller is queued", func() bool { return db.Stats().WaitCount > 0 })
		if work := storetest.Status(t, app, "sql").Work; work.Running != 1 {
			t.Errorf("work = %+v, want 1 running", work)
		}

		storetest.Halt(t, app)
		must(t, <-queued)
		if n := rows(); n != 2 {
			t.Errorf("%d rows, want 2", n)
		}
		if db.Ping() == nil {
			t.Error("the database is still open")
		}
	})
}

func TestWorkersLastWriteLands(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		name, rows := table(t, database)
		var db *sql.DB
		app := apptest.Start(t, database,
			fx.Invoke(func(c *lifecycle.Container) { // before the database exists, which plain fx would close first
				c.Append(lifecycle.Hook{Name: "worker", Stage: lifecycle.Worker, OnStop: func(ctx context.Context) error {
					_, err := db.ExecContext(ctx, "INSERT INTO "+name+" VALUES (1)")
					return err
				}})
			}),
			sqldb.Module(), fx.Populate(&db))
		storetest.Halt(t, app)
		if n := rows(); n != 1 {
			t.Errorf("%d rows, want 1", n)
		}
	})
}

func TestTransactionLeftOpenIsReportedAndDoesNotHoldTheExit(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		app, db := start(t, database, storetest.ShortStop())
		tx, err := db.Begin()
		must(t, err)
		storetest.Forced(t, app, "sql", "connections still in use: 1")
		must(t, tx.Rollback())
		if open := db.Stats().OpenConnections; open != 0 {
			t.Errorf("%d connections stay open", open)
		}
	})
}

func TestTwentyCyclesLeaveNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		apptest.NoLeaks(t)
		for range 20 {
			app, db := start(t, database)
			_, err := db.Exec("SELECT 1")
			must(t, err)
			storetest.Halt(t, app)
		}
	})
}

func TestNamedDatabaseHasItsOwnSettingsAndStep(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		name, _ := table(t, database)
		var named struct {
			fx.In
			DB *sql.DB `name:"audit"`
		}
		app, db := start(t, database, sqldb.Named("audit"), fx.Populate(&named),
			set("named.audit.driver", "sqlite", "named.audit.dsn", filepath.Join(t.TempDir(), "audit.db"), "named.audit.max_open", "3"))

		_, err := db.Exec("DELETE FROM " + name)
		must(t, err)
		if _, err := named.DB.Exec("DELETE FROM " + name); err == nil {
			t.Error("the named database has the other's table")
		}
		if a, b := db.Stats().MaxOpenConnections, named.DB.Stats().MaxOpenConnections; a != 20 || b != 3 {
			t.Errorf("limits are %d and %d, want 20 and 3", a, b)
		}
		storetest.Halt(t, app)
		if status := storetest.Status(t, app, "sql.audit"); status.Outcome != lifecycle.OK || named.DB.Ping() == nil {
			t.Errorf("the named database was not closed: %+v", status)
		}
	})
}

func TestDatabaseCanBeUsedInAnInvoke(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database fx.Option) {
		start(t, database, fx.Invoke((*sql.DB).Ping))
	})
}

func TestUnusableSettingsFailTheStartNotTheConstructor(t *testing.T) {
	t.Parallel()
	const pw = storetest.Secret
	for name, c := range map[string]struct{ driver, dsn, want string }{
		"nothing set":    {"", "", "sql.dsn is not set: give it in lastcall.yaml or as LASTCALL_SQL_DSN"},
		"no driver":      {"", "x", "must be postgres, mysql or sqlite"},
		"unknown driver": {"oracle", "x", `sql.driver is "oracle"`},

		"postgres, bad port":           {"postgres", "postgres://u:" + pw + "@127.0.0.1:port/db", "sql.dsn is not valid for postgres"},
		"postgres, bad escape":         {"postgres", "postgres://u:%zz" + pw + "@127.0.0.1:1/db", "percent-encoded"},
		"postgres, / in password":      {"postgres", "postgres://localhost:" + pw + "/x@127.0.0.1:1/db", "percent-encoded"},
		"postgres, / after digits":     {"postgres", "postgres://localhost:1/" + pw + "@127.0.0.1:1/db", "percent-encoded"},
		"postgres, space in password":  {"postgres", "host=127.0.0.1 port=1 password=a " + pw, "not valid"},
		"postgres, quote left open":    {"postgres", "host=127.0.0.1 port=1 password='a " + pw, "not valid"},
		"postgres, mistyped scheme":    {"postgres", "host=127.0.0.1 port=1 postgress://u:" + pw + "@h/db?sslmode=disable", "percent-encoded"},
		"postgres, bad sslmode":        {"postgres", "postgres://u:" + pw + "@127.0.0.1:1/db?sslmode=yes", "TLS"},
		"postgres, missing CA":         {"postgres", "postgres://u:" + pw + "@127.0.0.1:1/db?sslmode=verify-full&sslrootcert=/no/ca.pem", "/no/ca.pem"},
		"mysql, no slash":              {"mysql", "u:" + pw + "@tcp(127.0.0.1:1)", "missing the slash"},
		"mysql, no @":                  {"mysql", "u:" + pw + "/db", "USER:PASSWORD@tcp"},
		"mysql, no @ before tcp":       {"mysql", "u:" + pw + "tcp(127.0.0.1:1)/db", "the @ is missing"},
		"mysql, URL":                   {"mysql", "mysql://u:" + pw + "@127.0.0.1:1/db", "not within tcp"},
		"mysql, bad option":            {"mysql", "u@tcp(127.0.0.1:1)/db?parseTime=" + pw, "invalid bool value"},
		"mysql, option that panics":    {"mysql", "u:" + pw + "@tcp(127.0.0.1:1)/db?strict=true", "strict mode"},
		"sqlite, a server's DSN":       {"sqlite", "postgres://u:" + pw + "@127.0.0.1:1/db", "names a server"},
		"sqlite, bad options":          {"sqlite", "file:x.db?a=%zz" + pw, "options do not parse"},
		"sqlite, directory is missing": {"sqlite", "/no/such/orders.db", "cannot use sqlite at /no/such/orders.db"},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.StartFails(t, apptest.New(t, sqldb.Module(), set("driver", c.driver, "dsn", c.dsn)), c.want)
		})
	}
	t.Run("named", func(t *testing.T) {
		storetest.StartFails(t, apptest.New(t, sqldb.Named("audit")), "LASTCALL_SQL_NAMED_AUDIT_DSN")
	})
	t.Run("missing CA", func(t *testing.T) {
		app := apptest.New(t, sqldb.Module(), set("driver", "mysql", "dsn", dsn("mysql", storetest.Nowhere), "tls.ca_file", "/no/ca.pem"))
		storetest.StartFails(t, app, "sql.tls.ca_file", "/no/ca.pem")
	})
}

func TestValuesOutOfRangeAreRefused(t *testing.T) {
	t.Parallel()
	for key, value := range map[string]string{"max_open": "0", "max_lifetime": "-1s", "max_idle_time": "-1s", "start_timeout": "0s"} {
		if err := apptest.New(t, sqldb.Module(), set(key, value)).Err(); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s = %s: %v", key, value, err)
		}
	}
}

func TestDriverThatIsNotLinkedGivesTheImportLine(t *testing.T) {
	linked := drivers.Linked["mysql"]
	delete(drivers.Linked, "mysql")
	defer func() { drivers.Linked["mysql"] = linked }()
	storetest.StartFails(t, apptest.New(t, sqldb.Module(), set("driver", "mysql", "dsn", dsn("mysql", storetest.Nowhere))),
		`import _ "github.com/lastcall/lastcall/modules/sqldb/mysql"`)
}

func dsn(driver, addr string) string {
	form := map[string]string{"postgres": "postgres://u:%s@%s/db", "mysql": "u:%s@tcp(%s)/db"}[driver]
	return fmt.Sprintf(form, storetest.Secret, addr)
}

func TestAbsentServerFailsTheStartWithItsAddress(t *testing.T) {
	tier.Slow(t)
	apptest.NoLeaks(t)
	frozen, _ := storetest.Silent(t)
	for _, driver := range []string{"postgres", "mysql"} {
		for addr, cause := range map[string]string{storetest.Nowhere: "connection refused", frozen: "no answer"} {
			t.Run(driver+", "+cause, func(t *testing.T) {
				t.Parallel()
				app := apptest.New(t, sqldb.Module(), set("driver", driver, "dsn", dsn(driver, addr), "start_timeout", "2s"))
				storetest.StartFails(t, app, "cannot reach "+driver+" at "+addr+" within 2s (sql.start_timeout)", cause)
			})
		}
	}
}

func TestCancellingTheStartEndsTheWaitForAServer(t *testing.T) {
	t.Parallel()
	addr, dialled := storetest.Silent(t)
	app := apptest.New(t, sqldb.Module(), set("driver", "postgres", "dsn", dsn("postgres", addr), "start_timeout", "1h"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-dialled
		cancel()
	}()
	if err := app.Start(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestAdjustSeesThePasswordFromAFileAndHasTheLastWord(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w:rd #1"
	var seen []string
	adjust := map[string]fx.Option{
		"postgres": config.Adjust("sql", func(c *pgx.ConnConfig) {
			seen, c.Port, c.Fallbacks = append(seen, c.Password), 1, nil
		}),
		"mysql": config.Adjust("sql", func(c *mysql.Config) {
			seen, c.Addr = append(seen, c.Passwd), storetest.Nowhere
		}),
	}
	for driver := range adjust {
		app := apptest.New(t, sqldb.Module(), adjust[driver], set("driver", driver, "start_timeout", "10ms",
			"dsn_file", storetest.File(t, dsn(driver, "127.0.0.1:2")), "password_file", storetest.File(t, password)))
		storetest.StartFails(t, app, driver+" at "+storetest.Nowhere+" ")
	}
	if len(seen) != 2 || seen[0] != password || seen[1] != password {
		t.Errorf("the passwords were %q", seen)
	}
}

func TestSettingsForProductionDoNotStopARunOnSQLite(t *testing.T) {
	t.Parallel()
	start(t, set("driver", "sqlite", "dsn", ":memory:", "password", "x", "tls.ca_file", "/no/ca.pem"),
		config.Adjust("sql", func(c *pgx.ConnConfig) { c.RuntimeParams["a"], c.TLSConfig.ServerName = "b", "c" }),
		config.Adjust("sql", func(c *mysql.Config) { c.Params["a"] = "b" }))
}
