package devstack_test

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

const (
	writers    = 4
	increments = 50
)

func TestMain(m *testing.M) {
	if dsn := os.Getenv("TEST_WRITER_DSN"); dsn != "" {
		if err := increment(dsn); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	// These tests are about the embedded servers.
	for _, name := range []string{"KAFKA", "NACOS", "REDIS", "SQL_DRIVER", "SQL_DSN"} {
		os.Unsetenv("DEVSTACK_" + name)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKafkaCreatesATopicOnFirstUse(t *testing.T) {
	client, err := sarama.NewClient([]string{devstack.ForTest(t, devstack.Kafka).Settings()["kafka.brokers"]}, nil)
	check(t, err)
	defer client.Close()
	partitions, err := client.Partitions("orders")
	if err != nil || len(partitions) != 4 {
		t.Errorf("got the partitions %v, %v; want 4", partitions, err)
	}
}

func TestRedisKeysExpireInRealTime(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: devstack.ForTest(t, devstack.Redis).Settings()["redis.addrs"]})
	defer client.Close()
	ctx := t.Context()
	check(t, client.Set(ctx, "brief", "v", 200*time.Millisecond).Err())
	check(t, client.Set(ctx, "lasting", "v", 10*time.Minute).Err())
	apptest.Eventually(t, "the brief key expires", func() bool { return errors.Is(client.Get(ctx, "brief").Err(), redis.Nil) })
	check(t, client.Get(ctx, "lasting").Err())
}

// increment reads and then writes in each transaction, which SQLite's default
// locking refuses when two processes meet.
func increment(dsn string) error {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	for range increments {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		var n int
		if err := tx.QueryRow("SELECT n FROM counter").Scan(&n); err != nil {
			return err
		}
		if _, err := tx.Exec("UPDATE counter SET n = ?", n+1); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
	}
	return nil
}

func TestSeveralProcessesWriteToSQLiteAtOnce(t *testing.T) {
	tmp := filepath.Join(t.TempDir(), "odd #1 100% dir")
	check(t, os.Mkdir(tmp, 0o700))
	t.Setenv("TMPDIR", tmp)
	settings := devstack.ForTest(t, devstack.SQL).Settings()
	db, err := sql.Open(settings["sql.driver"], settings["sql.dsn"])
	check(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE counter (n INTEGER); INSERT INTO counter VALUES (0)")
	check(t, err)

	var processes sync.WaitGroup
	for range writers {
		processes.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env = append(os.Environ(), "TEST_WRITER_DSN="+settings["sql.dsn"])
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("a writer failed: %v: %s", err, out)
			}
		})
	}
	processes.Wait()

	var n int
	var mode string
	check(t, db.QueryRow("SELECT n, journal_mode FROM counter, pragma_journal_mode").Scan(&n, &mode))
	if n != writers*increments || mode != "wal" {
		t.Errorf("counted %d in %s mode, want %d in wal mode", n, mode, writers*increments)
	}
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	apptest.NoLeaks(t)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	stack, err := devstack.Start()
	check(t, err)
	for _, key := range []string{"kafka.brokers", "nacos.addrs", "redis.addrs"} {
		if addr := stack.Settings()[key]; !strings.HasPrefix(addr, "127.0.0.1:") {
			t.Errorf("%s is %q, want a loopback address", key, addr)
		}
	}
	check(t, stack.Close())
	check(t, stack.Close())
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAFailedStartNamesTheCauseAndLeavesNothingRunning(t *testing.T) {
	apptest.NoLeaks(t)
	if _, err := devstack.Start(devstack.Kafka, "mongo"); err == nil || !strings.Contains(err.Error(), "no embedded mongo") {
		t.Errorf("an unknown backend gave %v", err)
	}
	t.Setenv("DEVSTACK_SQL_DSN", "postgres://app:hunter2@127.0.0.1/app")
	if _, err := devstack.Start(); err == nil || !strings.Contains(err.Error(), "DEVSTACK_SQL_DRIVER") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a DSN with no driver gave %v", err)
	}
}

func TestTheEnvironmentSwapsInRealServers(t *testing.T) {
	t.Setenv("DEVSTACK_KAFKA", "127.0.0.1:1,127.0.0.1:2")
	t.Setenv("DEVSTACK_NACOS", "127.0.0.1:3")
	t.Setenv("DEVSTACK_REDIS", "127.0.0.1:4")
	t.Setenv("DEVSTACK_SQL_DRIVER", "postgres")
	t.Setenv("DEVSTACK_SQL_DSN", "host=127.0.0.1 port=5")
	want := []string{
		"LASTCALL_ADMIN_ADDR=127.0.0.1:0",
		"LASTCALL_GRPC_ADDR=127.0.0.1:0",
		"LASTCALL_HTTP_ADDR=127.0.0.1:0",
		"LASTCALL_KAFKA_BROKERS=127.0.0.1:1,127.0.0.1:2",
		"LASTCALL_KAFKA_CREATE_TOPICS=true",
		"LASTCALL_NACOS_ADDRS=127.0.0.1:3",
		"LASTCALL_NACOS_ADVERTISE_IP=127.0.0.1",
		"LASTCALL_REDIS_ADDRS=127.0.0.1:4",
		"LASTCALL_SQL_DRIVER=postgres",
		"LASTCALL_SQL_DSN=host=127.0.0.1 port=5",
	}
	if got := devstack.ForTest(t).Env(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOptionPointsAnAppAtTheStack(t *testing.T) {
	type redisSection struct{ Addrs []string }
	type httpSection struct{ Addr string }
	stack := devstack.ForTest(t, devstack.Redis)
	var r redisSection
	var h httpSection
	fxtest.New(t, fx.NopLogger, config.Module(), stack.Option(),
		config.Provide("redis", r), config.Provide("http", h), fx.Populate(&r, &h))
	if got := (map[string]string{"redis.addrs": strings.Join(r.Addrs, ",")}); !maps.Equal(got, stack.Settings()) || h.Addr != "127.0.0.1:0" {
		t.Errorf("the app has %v and %v; the stack has %v", r, h, stack.Settings())
	}
}

func TestEachNamedStoreGetsAStandInOfItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("lastcall.yaml", []byte("sql: {named: {reports: {driver: mysql}}}\nredis: {named: {cache: {db: 1}}}\n"), 0o600))
	settings := devstack.ForTest(t, devstack.SQL).Settings()
	if settings["sql.named.reports.dsn"] == settings["sql.dsn"] || settings["redis.addrs"] != "" {
		t.Errorf("got %v", settings)
	}
	db, err := sql.Open(settings["sql.named.reports.driver"], settings["sql.named.reports.dsn"])
	check(t, err)
	defer db.Close()
	check(t, db.Ping())
	if settings["redis.named.cache.addrs"] == "" {
		t.Fatalf("got %v", settings)
	}
	client := redis.NewClient(&redis.Options{Addr: settings["redis.named.cache.addrs"]})
	defer client.Close()
	check(t, client.Ping(t.Context()).Err())
}
