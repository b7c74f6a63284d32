package devstack_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/devstack/internal/database"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// serviceOn returns the directory of a package in a service whose settings name the driver.
func serviceOn(t *testing.T, driver string) string {
	for _, name := range []string{"DEVSTACK_SQL_DRIVER", "DEVSTACK_SQL_DSN", "DEVSTACK_KAFKA", "DEVSTACK_REDIS", "DEVSTACK_NACOS"} {
		t.Setenv(name, "")
	}
	dir := filepath.Join(t.TempDir(), "my shop")
	apptest.Check(t, errors.Join(os.MkdirAll(filepath.Join(dir, "internal"), 0o700), os.WriteFile(filepath.Join(dir, "go.mod"), nil, 0o600),
		os.WriteFile(filepath.Join(dir, "lastcall.yaml"), []byte("sql: {driver: "+driver+"}"), 0o600)))
	return filepath.Join(dir, "internal")
}

func TestADatabaseOfTheServicesOwnEngineIsKept(t *testing.T) {
	for driver, name := range map[string]string{"postgres": "pgx", "mysql": "mysql", "sqlite": "sqlite"} {
		t.Run(driver, func(t *testing.T) {
			if engine := database.For(driver); engine != nil && !engine.Installed() {
				t.Skip(engine.Name + " is not installed")
			}
			dir := serviceOn(t, driver)
			for _, statement := range []string{"CREATE TABLE kept (a INT)", "INSERT INTO kept VALUES (1)"} {
				pool := devstack.NewPool(filepath.Join(dir, "kept data"))
				stack, err := pool.For(dir, devstack.SQL)
				apptest.Check(t, err)
				db, err := sql.Open(name, stack.Settings()["sql.dsn"])
				apptest.Check(t, err)
				_, err = db.Exec(statement)
				if err := errors.Join(err, db.Close(), pool.Close()); err != nil || stack.Settings()["sql.driver"] != driver || stack.Caveat() != "" {
					t.Errorf("%s on %s: %v", statement, stack.Settings()["sql.driver"], err)
				}
			}
			links, _ := filepath.Glob(filepath.Join(dir, "kept data/*/home"))
			for _, link := range links { // as root, PostgreSQL's data is elsewhere
				home, err := os.Readlink(link)
				apptest.Check(t, errors.Join(err, os.RemoveAll(home)))
			}
		})
	}
}

func TestSQLiteSaysWhenItStandsIn(t *testing.T) {
	dir := serviceOn(t, "mysql")
	t.Setenv("DEVSTACK_SQL_DRIVER", "sqlite")
	stack, err := devstack.StartIn(dir, devstack.SQL)
	apptest.Check(t, err)
	defer stack.Close()
	if !strings.Contains(stack.Caveat(), "Install MariaDB") || stack.Settings()["sql.driver"] != "sqlite" {
		t.Errorf("got %v and %q", stack.Settings(), stack.Caveat())
	}
}

// The directory in testdata is what version 1 kept of the same calls.
func TestKafkaRedisAndNacosKeepTheirData(t *testing.T) {
	dir, ctx := serviceOn(t, "sqlite"), t.Context()
	use := func(keep string, with func(cache *redis.Client, kafka *kgo.Client, nacos string)) {
		pool := devstack.NewPool(keep)
		stack, err := pool.For(dir, devstack.Kafka, devstack.Redis, devstack.Nacos)
		apptest.Check(t, err)
		cache := redis.NewClient(&redis.Options{Addr: stack.Settings()["redis.addrs"]})
		kafka, err := kgo.NewClient(kgo.SeedBrokers(stack.Settings()["kafka.brokers"]), kgo.ConsumeTopics("kept"))
		apptest.Check(t, err)
		with(cache, kafka, stack.Settings()["nacos.addrs"])
		kafka.Close()
		apptest.Check(t, errors.Join(cache.Close(), pool.Close()))
	}
	fresh, stored, killed := t.TempDir(), t.TempDir(), t.TempDir()
	if *update {
		fresh = "testdata/kept-1"
	}
	use(fresh, func(cache *redis.Client, kafka *kgo.Client, nacos string) {
		apptest.Check(t, errors.Join(cache.Set(ctx, "text", "\xff", 0).Err(), cache.Set(ctx, "brief", "x", 100*365*24*time.Hour).Err(), cache.HSet(ctx, "hash", "a", "1").Err(),
			cache.RPush(ctx, "list", "a", "b").Err(), cache.ZAdd(ctx, "ranks", redis.Z{Score: 2, Member: "a"}).Err(),
			kafka.ProduceSync(ctx, &kgo.Record{Topic: "kept", Value: []byte("order")}).FirstErr(),
			realserver.PublishInNacos(ctx, nacos, url.Values{"dataId": {"a"}, "group": {"b"}, "content": {"c"}})))
		apptest.Eventually(t, "a save while they run", func() bool {
			inRedis, _ := os.ReadFile(filepath.Join(fresh, "redis/kept-1.gob"))
			inNacos, _ := os.ReadFile(filepath.Join(fresh, "nacos/kept-1.gob"))
			return strings.Contains(string(inRedis), "ranks") && strings.Contains(string(inNacos), "\x01c")
		})
		apptest.Check(t, os.CopyFS(killed, os.DirFS(fresh))) // what kill -9 would leave
	})
	apptest.Check(t, os.CopyFS(stored, os.DirFS("testdata/kept-1")))
	for _, keep := range []string{fresh, stored, killed} {
		use(keep, func(cache *redis.Client, kafka *kgo.Client, nacos string) {
			resp, err := http.Get("http://" + nacos + "/nacos/v1/cs/configs?dataId=a&group=b")
			apptest.Check(t, err)
			resp.Body.Close()
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			records := kafka.PollFetches(ctx).Records()
			if len(records) == 0 {
				t.Fatalf("Kafka has lost its message in %s", keep)
			}
			got := fmt.Sprintln(cache.Get(ctx, "text").Val(), cache.TTL(ctx, "brief").Val() > 0, cache.HGetAll(ctx, "hash").Val(), cache.LRange(ctx, "list", 0, -1).Val(),
				cache.ZScore(ctx, "ranks", "a").Val(), resp.StatusCode, string(records[0].Value))
			if got != "\xff true map[a:1] [a b] 2 200 order\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}

var update = flag.Bool("update", false, "write testdata/kept-1, which has to be missing")
