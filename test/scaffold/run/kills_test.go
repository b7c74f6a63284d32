//go:build unix

package run_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/devstack"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

var kills = flag.Int("kills", 3, "how many times the sample's replicas are killed")

// A business is the sample on a real database and a real Kafka, with callers that retry under their keys.
type business struct {
	t           *testing.T
	dir, binary string
	env         []string
	db          *sql.DB
	kafka       sarama.Client
	topic       string

	replicas [3]atomic.Pointer[replica]
	accepted sync.Map // the order's id, by item
	retries  atomic.Int64
}

func TestTheSampleOnRealDatabases(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	for _, kind := range []realserver.Kind{realserver.Postgres, realserver.MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := newBusiness(t, kind)
			var starts sync.WaitGroup
			for i := range b.replicas { // together, on an empty database
				starts.Go(func() { b.start(i) })
			}
			starts.Wait()
			b.lockedTableCostsNoOrder()
			b.killsCostNoOrder()
		})
	}
}

func newBusiness(t *testing.T, kind realserver.Kind) *business {
	realserver.Require(t, realserver.Kafka)
	driver, dsn := realserver.ForTest(t, kind, realserver.Options{}).DSN()
	stack := devstack.ForTest(t, devstack.Kafka, devstack.Redis)
	b := &business{t: t, dir: shell.NewService(t, "--db", driver), topic: fmt.Sprint("orders.", rand.Int())}
	// The order of an item that begins with "doomed" fails after its event has been added.
	shell.ReplaceIn(t, b.dir, "internal/orders/http.go", "err = s.publish(ctx, tx, o)", `err = s.publish(ctx, tx, o)
		if o.Item[0] == 'd' { err = context.Canceled }`)
	shell.ReplaceIn(t, b.dir, "internal/orders/events.go", `"orders.placed"`, `"`+b.topic+`"`)
	b.binary = filepath.Join(b.dir, "orders")
	shell.Succeed(t, shell.Command(b.dir, "go", "build", "-ldflags=-s -w", "-o", b.binary))
	b.env = append(stack.Env(), "LASTCALL_SQL_DRIVER="+driver, "LASTCALL_SQL_DSN="+dsn, "LASTCALL_NACOS_REGISTER=false",
		"LASTCALL_KAFKA_CONSUMER_ORDERS_GROUP="+b.topic, "LASTCALL_KAFKA_CONSUMER_ORDERS_SESSION_TIMEOUT=6s")
	var err error
	b.db, err = sql.Open(strings.Replace(driver, "postgres", "pgx", 1), dsn)
	shell.Must(t, err)
	t.Cleanup(func() { b.db.Close() })
	b.kafka, err = sarama.NewClient([]string{stack.Settings()["kafka.brokers"]}, nil)
	shell.Must(t, err)
	t.Cleanup(func() { b.kafka.Close() })
	return b
}

// start returns once the replica serves, which may be before its consumer has joined.
func (b *business) start(i int) {
	r := &replica{Session: shell.Start(b.t, shell.WithEnv(shell.Command(b.dir, b.binary), b.env...))}
	const serving = `serving HTTP" addr=(\S+)`
	r.Expect(serving)
	r.url = "http://" + regexp.MustCompile(serving).FindStringSubmatch(r.Output())[1] + "/orders"
	b.replicas[i].Store(r)
}

// order tries any replica until the order is accepted, and only once if it is doomed.
func (b *business) order(item string, patience time.Duration) {
	client := &http.Client{Timeout: patience}
	for giveUp := time.Now().Add(2 * time.Minute); time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
		req, _ := http.NewRequest(http.MethodPost, b.replicas[rand.IntN(3)].Load().url, strings.NewReader(`{"item":"`+item+`","quantity":1}`))
		req.Header.Set("Idempotency-Key", item)
		resp, err := client.Do(req)
		if err == nil {
			var o struct{ ID string }
			err = json.NewDecoder(resp.Body).Decode(&o)
			resp.Body.Close()
			if err == nil && resp.StatusCode == http.StatusAccepted {
				b.accepted.Store(item, o.ID)
				return
			}
		}
		if strings.HasPrefix(item, "doomed") {
			return
		}
		b.retries.Add(1)
	}
	b.t.Errorf("the order of %s was never accepted", item)
}

func (b *business) lockedTableCostsNoOrder() {
	conn, err := b.db.Conn(b.t.Context())
	shell.Must(b.t, err)
	defer conn.Close()
	lock, unlock := "LOCK TABLES orders WRITE", "UNLOCK TABLES"
	if slices.Contains(b.env, "LASTCALL_SQL_DRIVER=postgres") {
		lock, unlock = "BEGIN; LOCK TABLE orders", "COMMIT"
	}
	_, err = conn.ExecContext(b.t.Context(), lock)
	shell.Must(b.t, err)
	var callers sync.WaitGroup
	for n := range 10 {
		callers.Go(func() { b.order(fmt.Sprint("impatient", n), 500*time.Millisecond) })
	}
	if got := shell.Call(http.MethodPost, b.replicas[0].Load().url, `{"item":"patient","quantity":1}`); !strings.HasPrefix(got, "503") {
		b.t.Errorf("while the table was locked: got %s", got)
	}
	_, err = conn.ExecContext(context.Background(), unlock)
	shell.Must(b.t, err)
	callers.Wait()
}

func (b *business) killsCostNoOrder() {
	var (
		over    atomic.Bool
		callers sync.WaitGroup
	)
	for caller := range 8 {
		callers.Go(func() {
			for n := 0; !over.Load() && !b.t.Failed(); n++ {
				b.order(fmt.Sprint([]string{"doomed", "tea", "tea", "tea"}[n%4], caller, "-", n), 5*time.Second)
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range *kills {
		// Now and then the group has the time to form again, so that a kill finds handlers at work.
		time.Sleep(time.Duration(random.ExpFloat64() * float64(*kills) / 50 * float64(time.Second)))
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		i := random.IntN(3)
		b.replicas[i].Load().Signal(syscall.SIGKILL)
		b.start(i)
	}
	over.Store(true)
	callers.Wait()

	count := func(from string) (n int) {
		shell.Must(b.t, b.db.QueryRow("SELECT count(*) FROM "+from).Scan(&n))
		return n
	}
	b.replicas[0].Load().Until("every order to be completed", func() bool {
		return count("orders WHERE status <> 'completed'")+count("lastcall_outbox")+count("lastcall_outbox_held") == 0
	})
	ids := map[string]bool{}
	for _, id := range b.accepted.Range {
		ids[id.(string)] = true
	}
	for _, table := range []string{"SELECT id FROM orders", "SELECT order_id FROM completions"} {
		if got := b.column(table); len(got) != len(ids) || len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(ids) || slices.ContainsFunc(got, func(id string) bool { return !ids[id] }) {
			b.t.Errorf("%s gives %d rows, which are not the %d accepted orders", table, len(got), len(ids))
		}
	}
	events := b.eventKeys()
	if i := slices.IndexFunc(events, func(id string) bool { return !ids[id] }); i >= 0 {
		b.t.Errorf("there is an event for %s, which is no order", events[i])
	}
	b.t.Logf("%d kills: %d orders, %d retries, %d events, %d orders whose event came again", *kills, len(ids), b.retries.Load(), len(events), count("lastcall_once WHERE repeats > 0"))
}

func (b *business) column(query string) (values []string) {
	rows, err := b.db.Query(query)
	shell.Must(b.t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		shell.Must(b.t, rows.Scan(&value))
		values = append(values, value)
	}
	shell.Must(b.t, rows.Err())
	return values
}

func (b *business) eventKeys() (keys []string) {
	consumer, err := sarama.NewConsumerFromClient(b.kafka)
	shell.Must(b.t, err)
	partitions, err := b.kafka.Partitions(b.topic)
	shell.Must(b.t, err)
	for _, n := range partitions {
		end, err := b.kafka.GetOffset(b.topic, n, sarama.OffsetNewest)
		shell.Must(b.t, err)
		partition, err := consumer.ConsumePartition(b.topic, n, 0)
		shell.Must(b.t, err)
		for range end {
			keys = append(keys, string((<-partition.Messages()).Key))
		}
		partition.AsyncClose()
	}
	return keys
}
