//go:build linux

package faults

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
)

// asService makes the test binary the service, with the step that it names.
const asService = "FAULTS_TEST_STEP"

func TestMain(m *testing.M) {
	step := os.Getenv(asService)
	if step == "" {
		m.Run()
		return
	}
	backend := map[string]fx.Option{
		"sql":   fx.Options(sqldb.Module(), fx.Provide(sqlKeys)),
		"redis": fx.Options(redis.Module(), fx.Provide(redisKeys)),
		"nacos": fx.Options(nacos.Module(), fx.Supply(keys{})),
	}[step]
	fx.New(fx.NopLogger, lifecycle.Module(), httpserver.Module(), backend, fx.Invoke(routes, announce)).Run()
}

// keys is a set of numbers in a store. has returns an error for one that is missing.
type keys struct {
	add, has func(ctx context.Context, key int) error
}

func sqlKeys(db *sql.DB) keys {
	return keys{
		add: func(ctx context.Context, key int) error {
			if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS numbers (n INTEGER)"); err != nil {
				return err
			}
			_, err := db.ExecContext(ctx, fmt.Sprintf("INSERT INTO numbers VALUES (%d)", key))
			return err
		},
		has: func(ctx context.Context, key int) error {
			return db.QueryRowContext(ctx, fmt.Sprintf("SELECT n FROM numbers WHERE n = %d", key)).Scan(new(int))
		},
	}
}

func redisKeys(client goredis.UniversalClient) keys {
	return keys{
		add: func(ctx context.Context, key int) error { return client.Set(ctx, fmt.Sprint(key), 1, 0).Err() },
		has: func(ctx context.Context, key int) error { return client.Get(ctx, fmt.Sprint(key)).Err() },
	}
}

// announce tells the test when the first and the last step start.
func announce(c *lifecycle.Container) {
	c.Append(lifecycle.Hook{Name: "first", Stage: lifecycle.Monitor, OnStart: func(context.Context) error {
		fmt.Println(saysStarting)
		return nil
	}})
	c.Append(lifecycle.Hook{Name: "address", Stage: lifecycle.Registry, Independent: true, OnStart: func(context.Context) error {
		fmt.Printf("%s%s\n", saysAddr, c.Addr("http"))
		return nil
	}})
}

const (
	saysStarting = "test: starting"
	saysAddr     = "test: serving at "
	saysHeld     = "test: holding a request"
)

func routes(mux *http.ServeMux, store keys) {
	route := func(path string, do func(context.Context, int) error) {
		mux.HandleFunc(path+"/{key}", func(w http.ResponseWriter, r *http.Request) {
			var key int
			_, err := fmt.Sscan(r.PathValue("key"), &key)
			if r.URL.Query().Has("held") { // until standard input is closed
				fmt.Println(saysHeld)
				_, _ = io.Copy(io.Discard, os.Stdin)
			}
			if err == nil {
				err = do(r.Context(), key)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	limited := func(do func(context.Context, int) error) func(context.Context, int) error {
		return func(ctx context.Context, key int) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return do(ctx, key)
		}
	}
	route("/nothing", func(context.Context, int) error { return nil })
	route("/has", limited(store.has))
	route("/add", limited(store.add))
	// The worst case for a stop: no deadline, no cancellation and no giving up.
	route("/insist", func(_ context.Context, key int) error {
		for store.add(context.Background(), key) != nil {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
}
