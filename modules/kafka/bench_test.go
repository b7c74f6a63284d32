package kafka_test

import (
	"context"
	"crypto/rand"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/modules/kafka"
)

// A meter times a run of messages from the first to the last, which leaves out the join.
type meter struct {
	total int64
	seen  atomic.Int64
	first atomic.Pointer[time.Time]
	rate  chan float64
}

func newMeter(total int64) *meter { return &meter{total: total, rate: make(chan float64, 1)} }

func (m *meter) count() {
	switch m.seen.Add(1) {
	case 1:
		m.first.Store(new(time.Now()))
	case m.total:
		m.rate <- float64(m.total) / time.Since(*m.first.Load()).Seconds()
	}
}

func (m *meter) handler(work time.Duration) kafka.Handler {
	return func(context.Context, *sarama.ConsumerMessage) error {
		if work > 0 {
			time.Sleep(work)
		}
		m.count()
		return nil
	}
}

func (*meter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*meter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *meter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for {
		select {
		case msg, ok := <-claim.Messages():
			if !ok {
				return nil
			}
			m.count()
			session.MarkMessage(msg, "")
		case <-session.Context().Done():
			return nil
		}
	}
}

func (b *broker) bareRate(total int64) float64 {
	conf := sarama.NewConfig()
	conf.Consumer.Offsets.Initial = sarama.OffsetOldest
	group := must(sarama.NewConsumerGroup(strings.Split(b.addrs, ","), rand.Text(), conf))
	defer group.Close()
	m := newMeter(total)
	go group.Consume(b.t.Context(), []string{b.topic}, m) //nolint:errcheck // a failure shows as a timeout
	return await(b.t, "the last message", m.rate)
}

func (b *broker) rate(total int64, work time.Duration, opts ...fx.Option) float64 {
	b.group = rand.Text()
	m := newMeter(total)
	defer haltCleanly(b.t, b.consume(m.handler(work), opts...))
	return await(b.t, "the last message", m.rate)
}

// fill produces messages with 1,000 keys, in batches.
func (b *broker) fill(from, to int) {
	for ; from < to; from += 10_000 {
		b.produce(from, from+10_000, 1000)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkEmptyHandlerAgainstBareSarama(b *testing.B) {
	const total = 500_000
	k := anyBroker(b, 4)
	k.fill(0, total)
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, k.rate(total, 0)/k.bareRate(total))
	}
	b.ReportMetric(median(ratios), "of-bare")
}

func BenchmarkSlowHandlersAgainstTheIdeal(b *testing.B) {
	const total, work, ideal = 20_000, 5 * time.Millisecond, 10_000
	k := anyBroker(b, 4)
	k.fill(0, total)
	var rates, ceilings []float64
	for b.Loop() {
		rates = append(rates, k.rate(total, work, pool("50", "100", "block")))
		ceilings = append(ceilings, sleepersRate(50, total, work))
	}
	b.ReportMetric(median(rates)/ideal, "of-ideal")
	b.ReportMetric(median(ceilings)/ideal, "sleepers-of-ideal")
}

// sleepersRate is what the machine allows goroutines that do nothing but sleep.
func sleepersRate(workers, total int64, work time.Duration) float64 {
	m := newMeter(total)
	for range workers {
		go func() {
			for range total / workers {
				time.Sleep(work)
				m.count()
			}
		}()
	}
	return <-m.rate
}

// The live heap behind slow handlers, for a backlog and for one four times as long.
func BenchmarkMemoryBehindABacklog(b *testing.B) {
	const short, long = 250_000, 1_000_000
	k := anyBroker(b, 4)
	k.fill(0, short)
	behindShort := k.heapBehindBacklog()
	k.fill(short, long)
	var heaps []float64
	for b.Loop() {
		heaps = append(heaps, k.heapBehindBacklog())
	}
	b.ReportMetric(median(heaps)/1e6, "MB")
	b.ReportMetric(median(heaps)/behindShort, "of-a-quarter")
}

func (b *broker) heapBehindBacklog() float64 {
	b.group = rand.Text()
	before, m := liveHeap(), newMeter(5000)
	defer haltCleanly(b.t, b.consume(m.handler(5*time.Millisecond), pool("50", "100", "block")))
	await(b.t, "some messages", m.rate)
	return liveHeap() - before
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties sync.Pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// The longest that any partition goes unserved while one of two members stops.
func BenchmarkPauseDuringAStop(b *testing.B) {
	k := anyBroker(b, 4)
	var mu sync.Mutex
	var last [4]time.Time
	var longest time.Duration
	handler := func(_ context.Context, msg *sarama.ConsumerMessage) error {
		time.Sleep(5 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		longest = max(longest, time.Since(last[msg.Partition]))
		last[msg.Partition] = time.Now()
		return nil
	}
	// flow waits until every partition is being served, and returns the longest pause since the last call.
	flow := func() time.Duration {
		for since := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			mu.Lock()
			if pause := longest; !slices.ContainsFunc(last[:], since.After) {
				longest = 0
				mu.Unlock()
				return pause
			}
			mu.Unlock()
		}
	}
	k.consume(handler)
	var pauses []float64
	for b.Loop() {
		k.produce(0, 8000, 4)
		leaver := k.consume(handler)
		k.awaitGroup("Stable", 2)
		flow()
		haltCleanly(b, leaver)
		k.awaitGroup("Stable", 1)
		pauses = append(pauses, float64(flow().Milliseconds()))
	}
	b.ReportMetric(median(pauses), "median-ms")
	b.ReportMetric(slices.Max(pauses), "max-ms")
}
