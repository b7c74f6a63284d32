package durable

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/outbox"
)

// A broker has the topics "events" and "picky". It can be made to refuse all that is sent to
// the latter, or to tell every sender to try again.
type broker struct {
	*kfake.Cluster
	refusing, down atomic.Bool

	mu  sync.Mutex
	got []*sarama.ConsumerMessage
}

func newBroker(t *testing.T) *broker {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "events", "picky"))
	apptest.Check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{Cluster: cluster}
	cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topic, code := request.(*kmsg.ProduceRequest).Topics[0], kerr.NotEnoughReplicas.Code
		if b.refusing.Load() && topic.Topic == "picky" {
			code = kerr.InvalidRecord.Code
		} else if !b.down.Load() {
			return nil, nil, false
		}
		answer := kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = append(response.Topics, answer)
		return response, nil, true
	})
	consumer, err := sarama.NewConsumer(cluster.ListenAddrs(), nil)
	apptest.Check(t, err)
	t.Cleanup(func() { consumer.Close() })
	for _, topic := range []string{"events", "picky"} {
		for n := range int32(3) {
			partition, err := consumer.ConsumePartition(topic, n, sarama.OffsetOldest)
			apptest.Check(t, err)
			t.Cleanup(partition.AsyncClose)
			go func() {
				for msg := range partition.Messages() {
					b.mu.Lock()
					b.got = append(b.got, msg)
					b.mu.Unlock()
				}
			}()
		}
	}
	return b
}

func (b *broker) module() fx.Option {
	return fx.Options(kafka.Module(), config.Set("kafka.brokers", b.ListenAddrs()[0]))
}

// await returns a key's messages, once there are n.
func (b *broker) await(t *testing.T, key string, n int) (msgs []*sarama.ConsumerMessage) {
	t.Helper()
	apptest.Eventually(t, fmt.Sprint(n, " messages of ", key), func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		msgs = slices.DeleteFunc(slices.Clone(b.got), func(msg *sarama.ConsumerMessage) bool { return string(msg.Key) != key })
		return len(msgs) >= n
	})
	return msgs
}

// expect checks that a key's values are 0 to n-1, each once and in order.
func (b *broker) expect(t *testing.T, key string, n int) {
	t.Helper()
	for i, msg := range b.await(t, key, n) {
		if string(msg.Value) != strconv.Itoa(i) || i >= n {
			t.Fatalf("message %d of %s is %q", i, key, msg.Value)
		}
	}
}

type replica struct {
	*apptest.App
	t      testing.TB
	db     *sql.DB
	outbox *outbox.Outbox
}

// seldom leaves it to a commit to wake the relay, unless a test sets its own.
var seldom = config.Set("outbox.poll", "1h")

func relayOn(t testing.TB, d *database, brokers fx.Option, more ...fx.Option) *replica {
	r := &replica{t: t}
	r.App = apptest.Start(t, d.module(), brokers, outbox.Module(), admin.Module(), seldom, fx.Options(more...), fx.Populate(&r.db, &r.outbox))
	return r
}

func event(topic, key string, n int) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(strconv.Itoa(n))}
}

// begin returns a transaction that holds the messages.
func (r *replica) begin(msgs ...*sarama.ProducerMessage) *sql.Tx {
	tx, err := r.db.Begin()
	apptest.Check(r.t, err)
	for _, msg := range msgs {
		apptest.Check(r.t, r.outbox.Add(context.Background(), tx, msg))
	}
	return tx
}

func (r *replica) add(msgs ...*sarama.ProducerMessage) { apptest.Check(r.t, r.begin(msgs...).Commit()) }

func (d *database) awaitEmptyOutbox() {
	apptest.Eventually(d.t, "an empty outbox", func() bool { return d.count("lastcall_outbox")+d.count("lastcall_outbox_held") == 0 })
}

func TestOnlyWhatIsCommittedIsPublishedAndItIsWhole(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		r := relayOn(t, d, b.module())
		apptest.Check(t, r.begin(event("events", "k", 9)).Rollback())
		at := time.UnixMilli(1_700_000_000_123)
		r.add(&sarama.ProducerMessage{Topic: "events", Key: sarama.StringEncoder("k"), Value: sarama.ByteEncoder{0, 0xff, '\''}, Timestamp: at,
			Headers: []sarama.RecordHeader{{Key: []byte(kafka.IDHeader), Value: []byte("copied")}, {Key: []byte("h"), Value: []byte{0xfe}}}},
			&sarama.ProducerMessage{Topic: "events", Key: sarama.StringEncoder("k")},
			&sarama.ProducerMessage{Topic: "events", Key: sarama.StringEncoder("k"), Value: sarama.StringEncoder("")})
		got := b.await(t, "k", 3)
		if m := got[0]; string(m.Value) != "\x00\xff'" || !m.Timestamp.Equal(at) || len(m.Headers) != 2 || m.Headers[0].Value[0] != 0xfe || string(m.Headers[1].Value) == "copied" {
			t.Errorf("got %+v", m)
		}
		if got[1].Value != nil || got[2].Value == nil {
			t.Errorf("a tombstone and an empty value became %#v and %#v", got[1].Value, got[2].Value)
		}
		d.awaitEmptyOutbox()

		apptest.WantError(t, r.outbox.Add(t.Context(), r.db, event("events", "k", 0)), "needs a transaction")
		tx := r.begin()
		apptest.WantError(t, r.outbox.Add(t.Context(), tx, event("no such", "k", 0)), "not a topic's name")
		apptest.WantError(t, r.outbox.Add(t.Context(), tx, &sarama.ProducerMessage{Topic: "events", Value: make(sarama.ByteEncoder, 2<<20)}), "larger than")
		apptest.Check(t, tx.Rollback())
	})
}

func TestALateCommitWakesTheRelayAndIsNotSkipped(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		r := relayOn(t, d, b.module())
		late := r.begin(event("events", "late", 0))
		if d.driver != "sqlite" { // which has one writer at a time
			r.add(event("events", "early", 0))
			b.expect(t, "early", 1)
		}
		time.Sleep(2200 * time.Millisecond) // the relay's own looks are then 2 s apart
		committed := time.Now()
		apptest.Check(t, late.Commit())
		if sent := b.await(t, "late", 1)[0].Timestamp; sent.Sub(committed) > 1500*time.Millisecond {
			t.Errorf("it was found by a look after %s, and not by its commit", sent.Sub(committed))
		}
	})
}

func TestEachKeyKeepsItsOrderAcrossReplicasThatComeAndGo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		small := config.Set("outbox.batch", "3")
		replicas := []*replica{relayOn(t, d, b.module(), small), relayOn(t, d, b.module(), small), relayOn(t, d, b.module(), small)}
		const rounds, each = 3, 20
		for round := range rounds {
			var keys sync.WaitGroup
			for key := range 4 {
				keys.Go(func() {
					for n := round * each; n < (round+1)*each; n++ {
						replicas[(n+key)%3].add(event("events", fmt.Sprint(key), n))
					}
				})
			}
			keys.Wait()
			_, err := replicas[round].Halt()
			apptest.Check(t, err)
			replicas[round] = relayOn(t, d, b.module(), small, config.Set("outbox.claim_timeout", "1h")) // a claim that was not handed over would never lapse
		}
		d.awaitEmptyOutbox()
		for key := range 4 {
			b.expect(t, fmt.Sprint(key), rounds*each)
		}
	})
}

func TestAnUnsendableRowHoldsUpOnlyItsOwnKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		r := relayOn(t, d, b.module(), config.Set("outbox.batch", "4"), config.Set("outbox.poll", "50ms"))
		b.refusing.Store(true)
		r.add(event("missing", "lost", 0))
		for n := range 10 {
			r.add(event("picky", "held", n), event("events", "free", n))
		}
		b.expect(t, "free", 10)
		apptest.Eventually(t, "the oldest row's age", func() bool { return figure(t, r.App, "lastcall_outbox_oldest_age_seconds") > 0.2 })

		b.refusing.Store(false)
		for n := 10; n < 20; n++ { // these must not overtake
			r.add(event("picky", "held", n))
		}
		b.expect(t, "held", 20)
		apptest.Eventually(t, "only the missing topic's row to be left", func() bool { return d.count("lastcall_outbox_held") == 1 })
		_, err := r.Halt()
		apptest.Check(t, err)
	})
}

func TestTheOutboxWorksThroughAnOutageAndAStopInIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		r := relayOn(t, d, b.module())
		r.add(event("events", "k", 0))
		b.expect(t, "k", 1)
		b.down.Store(true)
		for n := 1; n < 5; n++ {
			r.add(event("events", "k", n))
		}
		apptest.Eventually(t, "rows to be held", func() bool { return d.count("lastcall_outbox_held") > 0 })
		_, err := r.Halt()
		apptest.Check(t, err)

		r = relayOn(t, d, b.module())
		r.add(event("events", "k", 5))
		b.down.Store(false)
		b.expect(t, "k", 6)
		d.awaitEmptyOutbox()
		apptest.Eventually(t, "the age to be 0", func() bool { return figure(t, r.App, "lastcall_outbox_oldest_age_seconds") == 0 })
	})
}

func TestATransactionThatCannotEndHoldsUpNoOther(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		b := newBroker(t)
		r := relayOn(t, d, b.module())
		ctx, leave := context.WithCancel(t.Context())
		tx, err := r.db.BeginTx(ctx, nil)
		apptest.Check(t, err)
		stuck := stuckTx{tx, make(chan struct{}), t.Context()}
		apptest.Check(t, r.outbox.Add(ctx, stuck, event("events", "stuck", 0)))
		<-stuck.asked
		leave()
		go r.add(event("events", "k", 0))
		b.expect(t, "k", 1)
	})
}

// A stuckTx answers as a *sql.Tx does whose rollback waits for a statement, which waits for a lock.
type stuckTx struct {
	*sql.Tx
	asked chan struct{}
	until context.Context
}

func (s stuckTx) StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt {
	close(s.asked)
	<-s.until.Done()
	return s.Tx.StmtContext(ctx, stmt)
}
