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
	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/kafka"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"example.com/orders/internal/orders"
)

func TestStopFinishesAnOrderInMidWork(t *testing.T) {
	stack := devstack.ForTest(t, devstack.Kafka, devstack.Nacos, devstack.Redis, devstack.SQL)
	working := make(chan string, 1)
	first := start(t, stack, fx.Decorate(func(work orders.Work, c *lifecycle.Container) orders.Work {
		return func(ctx context.Context, o orders.Order) error {
			select {
			case working <- o.ID:
			default:
			}
			<-c.Stopping() // the work has not even begun when the stop does
			return work(ctx, o)
		}
	}))

	status := make(chan string, 1)
	go func() {
		url := "http://" + first.container.Addr("http").String() + "/orders"
		resp, err := http.Post(url, "application/json", strings.NewReader(`{"item":"tea","quantity":2}`))
		if err != nil {
			status <- err.Error()
			return
		}
		resp.Body.Close()
		status <- resp.Status
	}()
	id := receive(t, working)
	first.RequireStop() // fails if any step was forced, abandoned or failed

	if got, want := receive(t, status), "202 Accepted"; got != want {
		t.Errorf("POST /orders: got %s, want %s", got, want)
	}
	// The successor does no work, so what it finds is the first one's doing.
	successor := start(t, stack, fx.Replace(orders.Work(func(context.Context, orders.Order) error {
		return context.Canceled
	})))
	if o, err := successor.orders.Get(t.Context(), id); err != nil || o.Status != orders.Completed {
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
	start(t, devstack.ForTest(t, devstack.Kafka, devstack.Nacos, devstack.Redis, devstack.SQL),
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

// An instance is the service, running in the test's process.
type instance struct {
	*fxtest.App
	container *lifecycle.Container
	orders    *orders.Service
}

// Of two calls of config.Set the later wins, so these come before any test's.
var testSettings = fx.Options(
	config.Set("shutdown.wait.min", "0s"),
	config.Set("shutdown.wait.max", "0s"),
)

// start runs the service with its settings from lastcall.yaml, on loopback and
// with no wait for callers. It is stopped when the test ends.
func start(t *testing.T, stack *devstack.Stack, overrides ...fx.Option) *instance {
	t.Helper()
	var in instance
	in.App = fxtest.New(t,
		options(),
		testSettings,
		stack.Option(),
		fx.Options(overrides...),
		fx.Populate(&in.container, &in.orders),
	)
	in.RequireStart()
	t.Cleanup(in.RequireStop)
	return &in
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
