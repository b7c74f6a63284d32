package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	_ "github.com/lastcall/lastcall/modules/sqldb/sqlite"
)

// The fixture is a dump of SQLite, with its records' expiry moved to the year 2255.
func TestStoredMessagesArePublishedAndStoredRecordsStillCount(t *testing.T) {
	stack := devstack.ForTest(t, devstack.Kafka)
	dsn := "file:" + t.TempDir() + "/db?_pragma=busy_timeout(5000)"
	db := must(sql.Open("sqlite", dsn))
	defer db.Close()
	must(db.Exec(string(must(os.ReadFile(v1 + "tables.sql")))))

	var records *once.Records
	schema := fstest.MapFS{"00001_orders.sql": {Data: []byte("-- +goose Up\nCREATE TABLE orders (id TEXT);")}}
	arrived := make(chan *sarama.ConsumerMessage, 2)
	lifecycletest.Start(t, lifecycle.Module(), stack.Option(), fx.Supply(db), kafka.Module(), outbox.Module(), once.Module(), config.Set("once.scope", "orders"), fx.Populate(&records),
		migrate.Module(), migrate.Files(schema),
		fx.Invoke(func(consumers *kafka.Consumers) error {
			return consumers.Add(kafka.Subscription{Name: "stored", Topics: []string{"stored"}, Handler: func(_ context.Context, msg *sarama.ConsumerMessage) error {
				select {
				case arrived <- msg:
				default:
				}
				return nil
			}})
		}))
	for _, want := range []string{"k held h=v lastcall-id", "k waiting h=v lastcall-id"} {
		if m := <-arrived; fmt.Sprintf("%s %s %s=%s %s", m.Key, m.Value, m.Headers[0].Key, m.Headers[0].Value, m.Headers[1].Key) != want {
			t.Errorf("got %+v, want %s", m, want)
		}
	}

	again := func(context.Context, *sql.Tx, *sarama.ConsumerMessage) error {
		return errors.New("a message was handled again")
	}
	for _, headers := range [][]*sarama.RecordHeader{nil, {{Key: []byte(kafka.IDHeader), Value: []byte("one")}}} {
		if err := kafka.Once(records, again)(t.Context(), &sarama.ConsumerMessage{Topic: "stored", Partition: 1, Offset: 7, Key: []byte("k"), Headers: headers}); err != nil {
			t.Error(err)
		}
	}
	req, answer := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("tea")), httptest.NewRecorder()
	req.Header.Set(once.KeyHeader, "first")
	records.HTTP(func(http.ResponseWriter, *http.Request, *sql.Tx) { t.Error("a request was run again") }).ServeHTTP(answer, req)
	if got := fmt.Sprint(answer.Code, answer.Header().Get("Location"), answer.Body); got != "202/orders/1accepted" {
		t.Errorf("got %s", got)
	}
}
