package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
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
	place(t, first, rand.Text(), "tea")
	var id string
	select {
	case id = <-working:
	case <-time.After(time.Minute):
		t.Fatal("no work has begun after a minute")
	}
	first.Stop() // fails if any step was forced, abandoned or failed

	// The successor does no work, so what it finds is the first one's doing.
	successor := lifecycletest.Start(t, options(), shared, fx.Replace(orders.Work(func(context.Context, orders.Order) error {
		return context.Canceled
	})))
	if o, _ := call(t, http.MethodGet, successor.URL("http")+"/orders/"+id, "", ""); o.Status != orders.Completed {
		t.Errorf("after the stop: got %+v; want a completed order", o)
	}
}

func TestARetryUnderOneKeyPlacesOneOrder(t *testing.T) {
	var db *sql.DB
	service, key := lifecycletest.Start(t, options(), servers(t), fx.Populate(&db)), rand.Text()
	if first, again := place(t, service, key, key), place(t, service, key, key); again != first {
		t.Errorf("the retry got %+v, and the first try %+v", again, first)
	}
	var n int
	if err := db.QueryRow(`SELECT count(*) FROM orders WHERE item = $1`, key).Scan(&n); err != nil || n != 1 {
		t.Errorf("got %d orders, %v; want 1", n, err)
	}
}

func place(t *testing.T, service *lifecycletest.App, key, item string) orders.Order {
	t.Helper()
	o, status := call(t, http.MethodPost, service.URL("http")+"/orders", key, `{"item":"`+item+`","quantity":2}`)
	if status != http.StatusAccepted {
		t.Fatalf("POST /orders: got %d", status)
	}
	return o
}

func call(t *testing.T, method, url, key, body string) (o orders.Order, status int) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&o); err != nil {
		t.Fatal(err)
	}
	return o, resp.StatusCode
}
