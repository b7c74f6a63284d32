package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
	"github.com/lastcall/lastcall/modules/kafka"
	"go.uber.org/fx"

	"example.com/orders/internal/orders"
)

func TestStopFinishesAnOrderInMidWork(t *testing.T) {
	shared, working := servers(t), make(chan string, 1)
	first := lifecycletest.Start(t, options(), shared, fx.Decorate(func(work orders.Work, c *lifecycle.Container) orders.Work {
		return func(ctx context.Context, o orders.Order) error {
			select {
			case working <- o.ID:
			default:
			}
			<-c.Stopping() // the work has not even begun when the stop does
			return work(ctx, o)
		}
	}))
	resp, err := http.Post(first.URL("http")+"/orders", "application/json", strings.NewReader(`{"item":"tea","quantity":2}`))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if resp.StatusCode != http.StatusAccepted {
		t.Fatalf("POST /orders: got %s", resp.Status)
	}
	id := receive(t, working)
	first.Stop() // fails if any step was forced, abandoned or failed

	// The successor does no work, so what it finds is the first one's doing.
	var successor *orders.Service
	lifecycletest.Start(t, options(), shared, fx.Populate(&successor), fx.Replace(orders.Work(func(context.Context, orders.Order) error {
		return context.Canceled
	})))
	if o, err := successor.Get(t.Context(), id); err != nil || o.Status != orders.Completed {
		t.Errorf("after the stop: got %+v, %v; want a completed order", o, err)
	}
}

func TestAnEventDeliveredAgainCompletesItsOrderOnce(t *testing.T) {
	var (
		db       *sql.DB
		producer *kafka.Producer
		id       = rand.Text() // no order is stored under it: the event comes first
		working  = make(chan string, 3)
	)
	lifecycletest.Start(t, options(), servers(t),
		fx.Populate(&db, &producer),
		fx.Replace(orders.Work(func(_ context.Context, o orders.Order) error {
			if o.ID == id {
				working <- o.ID
			}
			return nil
		})),
	)

	// Events with one key are handled in order: when work on the third begins,
	// two are finished.
	for range 3 {
		err := producer.Send(t.Context(), &sarama.ProducerMessage{
			Topic: "orders.placed",
			Key:   sarama.StringEncoder(id),
			Value: sarama.StringEncoder(`{"id":"` + id + `","item":"tea","quantity":2}`),
		})
		if err != nil {
			t.Fatal(err)
		}
		receive(t, working)
	}

	var n int
	err := db.QueryRow(`SELECT count(*) FROM completions WHERE order_id = $1`, id).Scan(&n)
	if err != nil || n != 1 {
		t.Errorf("got %d completions, %v; want 1", n, err)
	}
}

func receive(t *testing.T, c <-chan string) string {
	t.Helper()
	select {
	case s := <-c:
		return s
	case <-time.After(time.Minute):
		t.Fatal("nothing happened for a minute")
		return ""
	}
}
