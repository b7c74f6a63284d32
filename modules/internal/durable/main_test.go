// Package durable tests migrate, outbox, once and jobs, which share their databases and work together.
package durable

import (
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

var servers []*realserver.Server

var startServers = sync.OnceValue(func() error {
	for _, kind := range []realserver.Kind{realserver.Postgres, realserver.MariaDB} {
		if kind.Enabled() {
			server, err := realserver.Start(context.Background(), kind, realserver.Options{})
			if err != nil {
				return err
			}
			servers = append(servers, server)
		}
	}
	return nil
})

func TestMain(m *testing.M) {
	if os.Getenv(asReplica) != "" {
		runReplica()
		return
	}
	// These tests have a database each, and change it as no shared one may be.
	os.Unsetenv("DEVSTACK_SQL_DRIVER")
	os.Unsetenv("DEVSTACK_SQL_DSN")
	m.Run()
	for _, server := range servers {
		if err := server.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

// A database is new, and one test's alone.
type database struct {
	*sql.DB
	t           testing.TB
	driver, dsn string
}

// databases returns one on SQLite, and one on each real server that is enabled.
func databases(t testing.TB) map[string]func(testing.TB) *database {
	apptest.Check(t, startServers())
	all := map[string]func(testing.TB) *database{"sqlite": func(t testing.TB) *database {
		return open(t, "sqlite", devstack.ForTest(t, devstack.SQL).Settings()["sql.dsn"])
	}}
	for _, server := range servers {
		driver, dsn := server.DSN()
		all[driver] = func(t testing.TB) *database {
			name := "t" + strings.ToLower(rand.Text())
			open(t, driver, dsn).exec("CREATE DATABASE " + name)
			if u, err := url.Parse(dsn); driver == "postgres" && err == nil {
				u.Path = name
				return open(t, driver, u.String())
			}
			return open(t, driver, strings.Replace(dsn, "/"+realserver.User+"?", "/"+name+"?", 1))
		}
	}
	return all
}

func open(t testing.TB, driver, dsn string) *database {
	db, err := sql.Open(strings.Replace(driver, "postgres", "pgx", 1), dsn)
	apptest.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return &database{db, t, driver, dsn}
}

func onEachDatabase(t *testing.T, test func(*testing.T, *database)) {
	t.Parallel()
	for driver, create := range databases(t) {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func (d *database) module() fx.Option {
	return fx.Options(sqldb.Module(), config.Set("sql.driver", d.driver), config.Set("sql.dsn", d.dsn))
}

func (d *database) exec(statement string) {
	d.t.Helper()
	_, err := d.Exec(statement)
	apptest.Check(d.t, err)
}

func (d *database) count(from string) (n int) {
	d.t.Helper()
	apptest.Check(d.t, d.QueryRow("SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (d *database) expect(from string, want int) {
	d.t.Helper()
	if got := d.count(from); got != want {
		d.t.Errorf("%s has %d rows, want %d", from, got, want)
	}
}

// figure returns a metric of an app that has the admin module.
func figure(t *testing.T, app *apptest.App, name string) float64 {
	t.Helper()
	resp, err := http.Get("http://" + app.Container.Addr("admin").String() + "/metrics")
	apptest.Check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	m := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (.*)$`).FindSubmatch(text)
	if err != nil || m == nil {
		t.Fatalf("found no %s, %v, in:\n%s", name, err, text)
	}
	value, err := strconv.ParseFloat(string(m[1]), 64)
	apptest.Check(t, err)
	return value
}
