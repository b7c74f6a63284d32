package libraries

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/IBM/sarama"
	"go.uber.org/fx"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
)

func NewPostgres(db *sql.DB) (*gorm.DB, error) {
	return gorm.Open(postgres.New(postgres.Config{Conn: db}), &gorm.Config{DisableAutomaticPing: true})
}

func NewMySQL(db *sql.DB) (*gorm.DB, error) {
	return gorm.Open(mysql.New(mysql.Config{Conn: db, SkipInitializeWithVersion: true}), &gorm.Config{DisableAutomaticPing: true})
}

type payment struct{ ID string }

func Pay(ctx context.Context, db *gorm.DB, box *outbox.Outbox, p *payment) error {
	return db.Transaction(func(tx *gorm.DB) error {
		if err := tx.Create(p).Error; err != nil {
			return err
		}
		return box.Add(ctx, tx.Statement.ConnPool, &sarama.ProducerMessage{Topic: "payments", Key: sarama.StringEncoder(p.ID)})
	})
}

func In(ctx context.Context, db *gorm.DB, tx *sql.Tx) *gorm.DB {
	session := db.WithContext(ctx)
	session.Statement.ConnPool = tx
	return session
}

// SQLite understands what GORM writes for PostgreSQL here.
func TestGORMSharesItsTransactionsWithTheOutboxAndOnce(t *testing.T) {
	var (
		db      *gorm.DB
		box     *outbox.Outbox
		records *once.Records
	)
	schema := fstest.MapFS{"1_payments.sql": {Data: []byte("-- +goose Up\nCREATE TABLE payments (id TEXT);")}}
	app := lifecycletest.Start(t, lifecycle.Module(), devstack.ForTest(t, devstack.SQL, devstack.Kafka).Option(), sqldb.Module(), kafka.Module(),
		migrate.Module(), migrate.Files(schema), outbox.Module(), once.Module(), fx.Provide(NewPostgres), fx.Populate(&db, &box, &records))
	undone := errors.New("undone")
	for _, outcome := range []error{undone, nil, nil} {
		err := records.Do(t.Context(), "id", "", func(ctx context.Context, tx *sql.Tx) error {
			return errors.Join(Pay(ctx, In(ctx, db, tx), box, &payment{"once"}), outcome)
		})
		if !errors.Is(err, outcome) {
			t.Fatalf("got %v, want %v", err, outcome)
		}
	}
	if err := Pay(t.Context(), db, box, &payment{"plain"}); err != nil {
		t.Fatal(err)
	}
	if box.Add(t.Context(), db.Statement.ConnPool, &sarama.ProducerMessage{Topic: "payments"}) == nil {
		t.Error("a message was added outside a transaction")
	}
	app.AwaitFinished("outbox", 2)
	var paid, unsent []string
	err := errors.Join(db.Table("payments").Pluck("id", &paid).Error, db.Table("lastcall_outbox").Pluck("id", &unsent).Error)
	if err != nil || !slices.Equal(paid, []string{"once", "plain"}) || len(unsent) > 0 {
		t.Errorf("got %v, %v, %v", paid, unsent, err)
	}
}

// With no DSN, any use of the database fails.
func TestGORMsRecipeNeedsNoDatabaseBeforeTheStart(t *testing.T) {
	for _, c := range []struct {
		driver   string
		open     func(*sql.DB) (*gorm.DB, error)
		connects bool
	}{
		{"postgres", NewPostgres, false},
		{"mysql", NewMySQL, false},
		{"postgres", func(db *sql.DB) (*gorm.DB, error) { return gorm.Open(postgres.New(postgres.Config{Conn: db})) }, true},
	} {
		err := fx.New(fx.NopLogger, lifecycle.Module(), sqldb.Module(), config.Set("sql.driver", c.driver), fx.Provide(c.open), fx.Invoke(func(*gorm.DB) {})).Err()
		if (err != nil) != c.connects {
			t.Errorf("%s: got %v", c.driver, err)
		}
	}
}
