package kafka_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
)

func TestADrainingTaskWritesToSQLRedisAndKafka(t *testing.T) {
	t.Parallel()
	var (
		db       *sql.DB
		cache    goredis.UniversalClient
		producer *kafka.Producer
		in       optionalPool
	)
	b, name := anyBroker(t, 1), "t_"+rand.Text()
	events := b.createTopic(1)
	stores := fx.Options(devstack.ForTest(t, devstack.SQL, devstack.Redis).Option(), sqldb.Module(), redis.Module(), fx.Populate(&db, &cache))
	app := b.consume(succeed, onPool(), stores, fx.Populate(&producer, &in))
	must(db.ExecContext(t.Context(), "CREATE TABLE "+name+" (n INTEGER)"))

	check(in.Pool.Submit(t.Context(), func(ctx context.Context) error {
		<-lifecycle.Stopping(ctx)
		// After this only the pool holds the later steps open.
		probe.Until(ctx, func() bool { return statusOf(app, consumerStep).Outcome != "" })
		_, err := db.ExecContext(ctx, "INSERT INTO "+name+" VALUES (7)")
		return errors.Join(err, cache.Set(ctx, name, 7, 0).Err(), producer.Enqueue(ctx, numbered(events, 0)))
	}))
	haltCleanly(t, app)

	apptest.Start(t, stores)
	var row int
	err := db.QueryRowContext(t.Context(), "SELECT n FROM "+name).Scan(&row)
	if cached := cache.GetDel(t.Context(), name).Val(); row != 7 || cached != "7" {
		t.Errorf("SQL holds %d (%v) and Redis %q, want 7\n%s", row, err, cached, app.Logs())
	}
	must(db.ExecContext(t.Context(), "DROP TABLE "+name))
	b.wantStored(events, 1)
}
