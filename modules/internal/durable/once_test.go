package durable

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/once"
)

// A shop writes a note for each request, and then answers with the status that the body names.
type shop struct {
	t    *testing.T
	url  string
	runs atomic.Int64
	hold chan struct{} // a request with the body "hold" waits for it
}

// patient is called before a test's own Set, which therefore wins.
var patient = config.Set("once.wait", "1m")

func newShop(t *testing.T, d *database, more ...fx.Option) *shop {
	d.exec("CREATE TABLE notes (n INTEGER)")
	s := &shop{t: t, hold: make(chan struct{})}
	var records *once.Records
	apptest.Start(t, d.module(), once.Module(), patient, fx.Options(more...), fx.Populate(&records))
	handler := records.HTTP(func(w http.ResponseWriter, r *http.Request, tx *sql.Tx) {
		s.runs.Add(1)
		body, _ := io.ReadAll(r.Body)
		if _, err := tx.Exec("INSERT INTO notes VALUES (1)"); err != nil {
			t.Error(err)
		}
		switch string(body) {
		case "hold":
			<-s.hold
		case "panic":
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", rand.Text())
		if status, err := strconv.Atoi(string(body)); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, rand.Text())
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user := r.Header.Get("User"); user != "" {
			r = r.WithContext(once.WithCaller(r.Context(), user))
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// post returns the status, the Location and the body as text.
func (s *shop) post(key, body string, headers ...string) string {
	req, _ := http.NewRequest(http.MethodPost, s.url, strings.NewReader(body))
	req.Close = true
	for pair := range slices.Chunk(append(headers, once.KeyHeader, key), 2) {
		if pair[1] != "" {
			req.Header.Set(pair[0], pair[1])
		}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "failed"
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Location"), " ", string(text))
}

func (s *shop) want(got, prefix string) {
	s.t.Helper()
	if !strings.HasPrefix(got, prefix) {
		s.t.Errorf("got %q, want %q", got, prefix)
	}
}

func TestARepeatGetsTheFirstAnswerAndAnotherRequestIsRefused(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		s := newShop(t, d, config.Set("once.max_body", "100"))
		answers := make([]string, 6)
		var callers sync.WaitGroup
		for i := range answers {
			callers.Go(func() { answers[i] = s.post("a", "201", "Authorization", "mine") })
		}
		callers.Wait()
		s.want(answers[0], "201 ")
		for _, answer := range append(answers, s.post(`"a"`, "201", "Authorization", "mine")) {
			s.want(answer, answers[0])
		}
		s.want(s.post("a", "202", "Authorization", "mine"), "422")
		s.want(s.post("a", "201", "Authorization", "anothers"), "422")
		s.want(s.post(strings.Repeat("k", 256), "201"), "400")
		s.want(s.post("b", strings.Repeat("x", 101)), "413")
		d.expect("notes", 1)

		s.want(s.post("a", "201", "User", "ann", "Authorization", "old"), s.post("a", "201", "User", "ann", "Authorization", "renewed"))
		s.want(s.post("", "201"), "201")
		s.want(s.post("", "201"), "201")
		d.expect("notes", 4)
	})
}

func TestARequestThatFailsLeavesNothingWritten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		s := newShop(t, d)
		for body, runs := range map[string]int64{"402": 1, "429": 2, "503": 2, "panic": 2} {
			s.runs.Store(0)
			if first, again := s.post(body, body), s.post(body, body); s.runs.Load() != runs || runs == 1 && first != again {
				t.Errorf("%s ran %d times, want %d: %q, %q", body, s.runs.Load(), runs, first, again)
			}
		}
		s.want(s.post("", "400"), "400")
		d.expect("notes", 0)
	})
}

func TestARequestThatCannotBeginIsRefusedAndNotRun(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		s, done := newShop(t, d, config.Set("sql.max_open", "1"), config.Set("once.wait", "1s")), make(chan string)
		go func() { done <- s.post("a", "hold") }()
		apptest.Eventually(t, "the first request", func() bool { return s.runs.Load() == 1 })
		s.want(s.post("b", "201"), "503")
		close(s.hold)
		s.want(<-done, "200")
		d.expect("notes", 1)
	})
}

func TestRecordsExpire(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		s := newShop(t, d, config.Set("once.keep_requests", "50ms"))
		s.want(s.post("a", "201"), "201")
		apptest.Eventually(t, "the record to go", func() bool { return d.count("lastcall_once") == 0 })
		s.want(s.post("a", "202"), "202")
	})
}

func subscribe(consumers *kafka.Consumers, records *once.Records, name string, pay func(context.Context, *sql.Tx, *sarama.ConsumerMessage) error) error {
	return consumers.Add(kafka.Subscription{Name: name, Topics: []string{"events"}, Handler: kafka.Once(records, pay)})
}

func TestAMessageChangesTheDatabaseOnceForEachGroup(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE notes (n INTEGER)")
		var (
			producer *kafka.Producer
			records  *once.Records
			failed   atomic.Bool
		)
		note := func(ctx context.Context, tx *sql.Tx, msg *sarama.ConsumerMessage) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO notes VALUES ("+string(msg.Value)+")")
			if !failed.Swap(true) {
				return errors.New("it fails once, half way")
			}
			return err
		}
		apptest.Start(t, d.module(), newBroker(t).module(), once.Module(), fx.Populate(&producer, &records), fx.Invoke(func(consumers *kafka.Consumers, records *once.Records) error {
			return errors.Join(subscribe(consumers, records, "billing", note), subscribe(consumers, records, "mail", note))
		}))
		for _, n := range []int{1, 1, 2, 3, 3, 4} { // 1 is sent again, 2 has copied its header, and the two 3s are different messages
			msg := event("events", "k", n)
			if n < 3 {
				msg.Headers = []sarama.RecordHeader{{Key: []byte(kafka.IDHeader), Value: []byte("one")}}
			}
			apptest.Check(t, producer.Send(t.Context(), msg))
		}
		apptest.Eventually(t, "the last message", func() bool { return d.count("notes WHERE n = 4") == 2 })
		for n, want := range map[int]int{1: 2, 2: 2, 3: 4} {
			d.expect(fmt.Sprint("notes WHERE n = ", n), want)
		}
		for range 2 { // as after a crash
			apptest.Check(t, kafka.Once(records, note)(t.Context(), &sarama.ConsumerMessage{Topic: "events", Offset: 7, Value: []byte("5")}))
		}
		d.expect("notes WHERE n = 5", 1)
	})
}

func TestNoCallerGetsAnothersAnswer(t *testing.T) {
	var records *once.Records
	apptest.Start(t, databases(t)["sqlite"](t).module(), once.Module(), fx.Populate(&records))
	handler := records.HTTP(func(http.ResponseWriter, *http.Request, *sql.Tx) {})
	for _, c := range []struct {
		header, first, second string
		status                int
	}{
		{"Authorization", "ann", "bob", 422}, {"X-Api-Key", "ann", "bob", 422}, {"X-Tenant-Id", "a", "b", 422}, {"Host", "a.test", "b.test", 422},
		{"Host", "127.0.0.1:80", "[::1]:81", 200}, {"Traceparent", "1", "2", 200}, {"User-Agent", "1", "2", 200},
	} {
		key, answer := rand.Text(), httptest.NewRecorder()
		for _, value := range []string{c.first, c.second} {
			req := httptest.NewRequestWithContext(once.WithCaller(t.Context(), ""), http.MethodPost, "/", nil)
			req.Header = http.Header{once.KeyHeader: {key}, c.header: {value}}
			req.Host, answer = req.Header.Get("Host"), httptest.NewRecorder()
			handler.ServeHTTP(answer, req)
		}
		if answer.Code != c.status {
			t.Errorf("%+v: got %d", c, answer.Code)
		}
	}
}

func TestRetriesOfASlowRequestTakeNoConnections(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		var (
			db      *sql.DB
			callers sync.WaitGroup
		)
		s := newShop(t, d, fx.Populate(&db))
		for range 5 {
			callers.Go(func() { s.want(s.post("a", "hold"), "200") })
		}
		apptest.Eventually(t, "the first request", func() bool { return s.runs.Load() == 1 })
		time.Sleep(100 * time.Millisecond) // for the others to arrive
		if n := db.Stats().InUse; n != 1 {
			t.Errorf("they hold %d connections", n)
		}
		close(s.hold)
		callers.Wait()
	})
}

func TestWorkIsDoneOnceForEachServiceHoweverManyAskAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		var (
			runs    atomic.Int64
			callers sync.WaitGroup
		)
		for _, service := range []string{"orders", "orders", "orders", "billing"} {
			var records *once.Records
			apptest.Start(t, d.module(), once.Module(), config.Set("once.scope", service), fx.Populate(&records))
			callers.Go(func() {
				for range 20 {
					if err := records.Do(t.Context(), "17", "", func(context.Context, *sql.Tx) error { runs.Add(1); return nil }); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		if runs.Load() != 2 {
			t.Errorf("it ran %d times", runs.Load())
		}
		d.expect("lastcall_once WHERE repeats IN (59, 19)", 2)
	})
}
