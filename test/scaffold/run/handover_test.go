//go:build unix

package run_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// These tests count for themselves, so that they also hold the drill to account.
func TestTheExampleAsAProcess(t *testing.T) {
	tier.Long(t)
	binary := filepath.Join(t.TempDir(), "orders")
	build := shell.Command(filepath.Join(shell.Checkout, "generated-example"), "go", "build", "-tags=lastcall_dev", "-ldflags=-s -w", "-o", binary)
	shell.Succeed(t, shell.WithEnv(build, "GOWORK=off"))

	t.Run("SIGTERM under load fails no request and completes each order once", func(t *testing.T) {
		shop := newShop(t, binary)
		first := shop.start()
		var target atomic.Pointer[replica]
		target.Store(first)
		stopLoad := shop.load(&target)
		shop.await("completed orders", "SELECT count(*) >= 50 FROM completions")

		first.Signal(syscall.SIGTERM)
		// Callers stay with the stopping replica until its successor is ready.
		successor := shop.start()
		target.Store(successor)
		first.Exit(0)
		shop.await("the successor's orders", "SELECT count(*) >= ? FROM completions", shop.count("SELECT count(*) FROM completions")+50)
		stopLoad()

		shop.expectEachOrderOnce(successor)
		if n := shop.count("SELECT sum(repeats) FROM lastcall_once"); n != 0 {
			t.Errorf("%d events were delivered again", n)
		}
	})

	t.Run("a full pool keeps no caller waiting, and what is no order is set aside", func(t *testing.T) {
		shop := newShop(t, binary)
		_, _, err := shop.producer.SendMessage(&sarama.ProducerMessage{Topic: "orders.placed", Value: sarama.StringEncoder("tea")})
		shell.Must(t, err)
		r := shop.start("LASTCALL_APP_WORK_TIME=1h", "LASTCALL_POOL_BIZ_CORE=1", "LASTCALL_POOL_BIZ_MAX=1", "LASTCALL_POOL_BIZ_QUEUE=0")
		r.Until("the dead letter", func() bool { return shop.committed() == 1 })
		r.Expect("dead.letter")
		for n := range 50 {
			shop.post(&http.Client{Timeout: time.Minute}, r.url, n)
		}
		r.Signal(syscall.SIGKILL)
	})

	t.Run("a closed terminal is a graceful stop", func(t *testing.T) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // so that a test under nohup does not pass that on
		defer signal.Reset(syscall.SIGHUP)
		r := newShop(t, binary).start()
		r.Signal(syscall.SIGHUP)
		shell.Match(t, r.Exit(0), "cause=SIGHUP clean=true")
	})

	t.Run("kill -9 in mid-batch loses nothing and redelivery is harmless", func(t *testing.T) {
		shop := newShop(t, binary)
		// Events with one key are handled in order, so the kill finds some done and most waiting.
		const batch = 400
		for n := range batch {
			shop.publish("one-key", n)
		}
		first := shop.start("LASTCALL_APP_WORK_TIME=200ms", "LASTCALL_KAFKA_CONSUMER_ORDERS_SESSION_TIMEOUT=6s")
		// A commit may come at any moment, so look for finished work past it with the process frozen.
		first.Until("finished work that is not committed", func() bool {
			first.Signal(syscall.SIGSTOP)
			time.Sleep(100 * time.Millisecond) // for a commit that is on its way
			if shop.count("SELECT count(*) FROM completions") > shop.committed() {
				return true
			}
			first.Signal(syscall.SIGCONT)
			return false
		})
		first.Signal(syscall.SIGKILL)
		<-first.Done()
		done := shop.count("SELECT count(*) FROM completions")
		if done == batch {
			t.Fatal("the batch was finished before the kill")
		}

		shop.expectEachOrderOnce(shop.start("LASTCALL_APP_WORK_TIME=0s"))
		if n := shop.count("SELECT sum(repeats) FROM lastcall_once"); n < 1 || n > done {
			t.Errorf("%d events were delivered again, want 1 to %d", n, done)
		}
	})
}

// A shop is the example's servers, and the orders that it has accepted.
type shop struct {
	t        *testing.T
	binary   string
	env      []string
	db       *sql.DB
	kafka    sarama.Client
	producer sarama.SyncProducer
	accepted sync.Map // by item
}

func newShop(t *testing.T, binary string) *shop {
	for _, name := range []string{"KAFKA", "NACOS", "REDIS", "SQL_DRIVER", "SQL_DSN"} {
		t.Setenv("DEVSTACK_"+name, "")
	}
	stack := devstack.ForTest(t)
	s := &shop{t: t, binary: binary, env: stack.Env()}
	var err error
	s.db, err = sql.Open("sqlite", stack.Settings()["sql.dsn"])
	shell.Must(t, err)
	t.Cleanup(func() { s.db.Close() })
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	s.kafka, err = sarama.NewClient([]string{stack.Settings()["kafka.brokers"]}, config)
	shell.Must(t, err)
	t.Cleanup(func() { s.kafka.Close() })
	s.producer, err = sarama.NewSyncProducerFromClient(s.kafka)
	shell.Must(t, err)
	t.Cleanup(func() { s.producer.Close() })
	return s
}

type replica struct {
	*shell.Session
	url string
}

func (s *shop) start(env ...string) *replica {
	s.t.Helper()
	addr, admin := freeAddr(s.t), freeAddr(s.t)
	cmd := shell.WithEnv(shell.Command(filepath.Join(shell.Checkout, "generated-example"), s.binary), s.env...)
	shell.WithEnv(cmd, "LASTCALL_HTTP_ADDR="+addr, "LASTCALL_ADMIN_ADDR="+admin,
		// The wait lasts while requests come, however slowly the successor starts. In
		// a registry it would also sit out its maximum for the last replica's silent callers.
		"LASTCALL_NACOS_REGISTER=false",
		"LASTCALL_SHUTDOWN_WAIT_QUIET=2s", "LASTCALL_SHUTDOWN_WAIT_MAX=5m", "LASTCALL_SHUTDOWN_TIMEOUT=20m")
	r := &replica{shell.Start(s.t, shell.WithEnv(cmd, env...)), "http://" + addr + "/orders"}
	r.Until("readiness", func() bool {
		return strings.HasPrefix(shell.Call(http.MethodGet, "http://"+admin+"/readyz", ""), "200")
	})
	return r
}

func freeAddr(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	shell.Must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// load posts orders on kept-alive connections, and publishes others, until stop is called.
func (s *shop) load(target *atomic.Pointer[replica]) (stop func()) {
	var (
		over    atomic.Bool
		next    atomic.Int64
		callers sync.WaitGroup
	)
	repeat := func(send func(n int)) {
		callers.Go(func() {
			for ; !over.Load() && !s.t.Failed(); time.Sleep(30 * time.Millisecond) {
				send(int(next.Add(1)))
			}
		})
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}, Timeout: time.Minute}
	for range 4 {
		repeat(func(n int) { s.post(client, target.Load().url, n) })
	}
	repeat(func(n int) { s.publish(fmt.Sprint(n), n) })
	stop = func() {
		over.Store(true)
		callers.Wait()
		client.CloseIdleConnections()
	}
	s.t.Cleanup(stop)
	return stop
}

func (s *shop) post(client *http.Client, url string, n int) {
	// Hiding the reader's type keeps the transport from sending the body again.
	body := struct{ io.Reader }{strings.NewReader(fmt.Sprintf(`{"item":"%d","quantity":1}`, n))}
	resp, err := client.Post(url, "application/json", body)
	if err != nil {
		s.t.Error(err)
		return
	}
	defer resp.Body.Close()
	if reply, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusAccepted {
		s.t.Errorf("POST %s: %s %s, %v", url, resp.Status, reply, err)
		return
	}
	s.accepted.Store(fmt.Sprint(n), true)
}

func (s *shop) publish(key string, n int) {
	event := fmt.Sprintf(`{"id":"event-%d","item":"%[1]d","quantity":1}`, n)
	_, _, err := s.producer.SendMessage(&sarama.ProducerMessage{Topic: "orders.placed", Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(event)})
	if err != nil {
		s.t.Error(err)
		return
	}
	s.accepted.Store(fmt.Sprint(n), true)
}

// committed returns how many events the group has committed.
func (s *shop) committed() (n int) {
	admin, err := sarama.NewClusterAdminFromClient(s.kafka)
	shell.Must(s.t, err)
	offsets, err := admin.ListConsumerGroupOffsets("orders", map[string][]int32{"orders.placed": {0, 1, 2, 3}})
	if errors.Is(err, sarama.ErrGroupIDNotFound) { // no replica has joined yet
		return 0
	}
	shell.Must(s.t, err)
	for _, block := range offsets.Blocks["orders.placed"] {
		n += int(max(block.Offset, 0))
	}
	return n
}

func (s *shop) count(query string, args ...any) (n int) {
	s.t.Helper()
	shell.Must(s.t, s.db.QueryRow(query, args...).Scan(&n))
	return n
}

func (s *shop) await(what, condition string, args ...any) {
	s.t.Helper()
	shell.Eventually(s.t, what, func() bool { return s.count(condition, args...) == 1 })
}

// expectEachOrderOnce lets the last replica finish, stops it, and reads the database.
func (s *shop) expectEachOrderOnce(last *replica) {
	s.t.Helper()
	accepted := 0
	for range s.accepted.Range {
		accepted++
	}
	shell.Eventually(s.t, "every event to be committed", func() bool { return s.committed() >= accepted })
	last.Signal(syscall.SIGTERM)
	last.Exit(0)
	for item := range s.accepted.Range {
		if n := s.count("SELECT count(*) FROM completions WHERE item = ?", item); n != 1 {
			s.t.Errorf("order %s was completed %d times", item, n)
		}
	}
	if n := s.count("SELECT count(*) FROM completions"); n != accepted || s.count("SELECT count(*) FROM orders WHERE status <> 'completed'") > 0 {
		s.t.Errorf("%d orders are completed, and %d were accepted; or one is still pending", n, accepted)
	}
}
