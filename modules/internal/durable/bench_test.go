package durable

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
)

func benchEachDatabase(b *testing.B, bench func(b *testing.B, d *database, brokers fx.Option, topic string)) {
	for driver, create := range databases(b) {
		b.Run(driver, func(b *testing.B) {
			bench(b, create(b), fx.Options(kafka.Module(), devstack.ForTest(b, devstack.Kafka).Option()), rand.Text())
		})
	}
}

var payload = sarama.StringEncoder(strings.Repeat("x", 200))

func (r *replica) published() int64 {
	for _, s := range r.Container.Steps() {
		if s.Name == "outbox" {
			return s.Work.Finished
		}
	}
	return 0
}

func (r *replica) awaitPublished(n int64) {
	for r.published() < n {
		time.Sleep(time.Millisecond)
	}
}

// BenchmarkRelay has 16 writers add one message a transaction. It compares the rate at which they do so while
// the relay is kept out with that at which the relay empties the table afterwards, and with that of both together.
func BenchmarkRelay(b *testing.B) {
	benchEachDatabase(b, func(b *testing.B, d *database, brokers fx.Option, topic string) {
		const rows = 40_000
		r := relayOn(b, d, brokers, config.Set("outbox.poll", "10ms"))
		write := func() {
			var (
				next    atomic.Int64
				writers sync.WaitGroup
			)
			for range 16 {
				writers.Go(func() {
					for n := next.Add(1); n <= rows; n = next.Add(1) {
						r.add(&sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(fmt.Sprint(n % 5000)), Value: payload})
					}
				})
			}
			writers.Wait()
		}
		write() // to warm up
		r.awaitPublished(rows)
		var inserting, relaying, together time.Duration
		timed := func(total *time.Duration, do func()) {
			began := time.Now()
			do()
			*total += time.Since(began)
		}
		for b.Loop() {
			before, release := r.published(), d.keepRelayOut()
			timed(&inserting, write)
			timed(&relaying, func() { release(); r.awaitPublished(before + rows) })
			timed(&together, func() { write(); r.awaitPublished(before + 2*rows) })
		}
		b.ReportMetric(float64(rows*b.N)/inserting.Seconds(), "inserts/s")
		b.ReportMetric(inserting.Seconds()/relaying.Seconds(), "relay/inserts")
		b.ReportMetric(inserting.Seconds()/together.Seconds(), "together/inserts")
	})
}

// keepRelayOut takes the claim, once the relay has let go of it.
func (d *database) keepRelayOut() (release func()) {
	apptest.Eventually(d.t, "the claim", func() bool {
		d.exec("UPDATE lastcall_claims SET holder = 'bench', expires = 9000000000000000 WHERE holder = ''")
		return d.count("lastcall_claims WHERE holder = 'bench'") == 1
	})
	return func() { d.exec("UPDATE lastcall_claims SET holder = '', expires = 0") }
}

// BenchmarkLatency measures from before the commit until a consumer has the message, on each of three replicas in turn.
// With 5 ms between messages a relay stays at work, and with 100 ms each has to be woken.
func BenchmarkLatency(b *testing.B) {
	benchEachDatabase(b, func(b *testing.B, d *database, brokers fx.Option, topic string) {
		arrived := make(chan time.Time, 1)
		consumer := fx.Invoke(func(consumers *kafka.Consumers) error {
			return consumers.Add(kafka.Subscription{Name: topic, Topics: []string{topic}, Handler: func(context.Context, *sarama.ConsumerMessage) error {
				arrived <- time.Now()
				return nil
			}})
		})
		replicas := []*replica{relayOn(b, d, brokers, consumer), relayOn(b, d, brokers), relayOn(b, d, brokers)}
		took := map[time.Duration][]time.Duration{5 * time.Millisecond: nil, 100 * time.Millisecond: nil}
		for b.Loop() {
			for gap := range took {
				for n := range 60 {
					time.Sleep(gap)
					tx := replicas[n%3].begin(&sarama.ProducerMessage{Topic: topic, Value: payload})
					began := time.Now()
					apptest.Check(b, tx.Commit())
					took[gap] = append(took[gap], (<-arrived).Sub(began))
				}
			}
		}
		for gap, all := range took {
			slices.Sort(all)
			b.ReportMetric(all[len(all)/2].Seconds()*1000, "median-ms/"+gap.String())
		}
	})
}

// BenchmarkBacklog empties 2^20 rows, and compares its rate on the first and the last eighth with that on a backlog of one eighth.
func BenchmarkBacklog(b *testing.B) {
	benchEachDatabase(b, func(b *testing.B, d *database, brokers fx.Option, topic string) {
		const eighth = 1 << 17
		r := relayOn(b, d, brokers, config.Set("outbox.poll", "10ms"))
		r.add(&sarama.ProducerMessage{Topic: topic, Value: payload})
		r.awaitPublished(1)
		empty := func(eighths int) (took []float64) {
			release := d.keepRelayOut()
			for n := range 1024 {
				r.add(&sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(fmt.Sprint(n)), Value: payload})
			}
			const columns = "created, lane, topic, message_key, message_value, extra"
			for d.count("lastcall_outbox") < eighths*eighth {
				d.exec("INSERT INTO lastcall_outbox (" + columns + ") SELECT " + columns + " FROM lastcall_outbox")
			}
			before := r.published()
			release()
			for n := range int64(eighths) {
				began := time.Now()
				r.awaitPublished(before + (n+1)*eighth)
				took = append(took, time.Since(began).Seconds())
			}
			return took
		}
		empty(1) // to warm up
		for b.Loop() {
			small, large := empty(1)[0], empty(8)
			b.ReportMetric(eighth/small, "rows/s")
			b.ReportMetric(small/large[0], "first/small")
			b.ReportMetric(small/slices.Max(large), "slowest/small")
			b.ReportMetric(small/large[7], "last/small")
		}
	})
}
