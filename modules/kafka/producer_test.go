package kafka_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/test/tier"
)

func TestSendReturnsOnceTheMessageIsStored(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	p, app := b.producer(config.Set("kafka.producer.compression", "zstd"))
	msg := numbered(b.topic, 7)
	msg.Metadata = "the caller's"
	for want := range int64(2) {
		check(p.Send(t.Context(), msg))
		if stored := b.read(b.topic); msg.Offset != want || number(stored[want]) != 7 || msg.Metadata != "the caller's" {
			t.Errorf("send %d left %+v", want, msg)
		}
	}
	haltCleanly(t, app)
}

func TestTheStopFlushesInOrder(t *testing.T) {
	t.Parallel()
	const total = 2000
	b := anyBroker(t, 1)
	p, app := b.producer(config.Adjust("kafka.producer", func(c *sarama.Config) { c.Producer.Flush.Frequency = 200 * time.Millisecond }))
	for n := range total {
		check(p.Enqueue(t.Context(), numbered(b.topic, n)))
	}
	haltCleanly(t, app)
	b.wantStored(b.topic, total)
}

func TestAMessageSentDuringTheStopIsStoredOrRefused(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	p, app := b.producer(config.Set("kafka.producer.buffer", "4"))
	var taken atomic.Int64
	var senders sync.WaitGroup
	for _, send := range []func(context.Context, *sarama.ProducerMessage) error{p.Send, p.Send, p.Enqueue, p.Enqueue} {
		senders.Go(func() {
			err := send(t.Context(), numbered(b.topic, 0))
			for ; err == nil; err = send(t.Context(), numbered(b.topic, 0)) {
				taken.Add(1)
			}
			if !errors.Is(err, kafka.ErrStopped) {
				t.Errorf("got %v, want ErrStopped", err)
			}
		})
	}
	apptest.Eventually(t, "messages flow", func() bool { return taken.Load() > 100 })
	haltCleanly(t, app)
	senders.Wait()
	if stored := len(b.read(b.topic)); int64(stored) != taken.Load() {
		t.Errorf("%d messages were taken and %d stored", taken.Load(), stored)
	}
}

func TestAFailureReachesTheCallerOrElseTheLogAndTheReport(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	p, app := b.producer()
	huge := &sarama.ProducerMessage{Topic: b.topic, Value: make(sarama.ByteEncoder, 2<<20)}
	for text, msg := range map[string]*sarama.ProducerMessage{"larger than": huge, "is nil": nil, "not a topic's name": {}} {
		if err := p.Send(t.Context(), msg); err == nil {
			t.Errorf("no error, want %q", text)
		} else {
			wantText(t, err.Error(), text)
		}
	}
	check(p.Enqueue(t.Context(), huge))
	awaitLog(t, app, "was not sent")
	haltWith(t, app, producerStep, lifecycle.Failed, ": 1 to "+b.topic, "larger than")
}

func TestTheCallersContextBoundsAWaitForAFrozenBroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	p, app := b.producer(config.Set("kafka.producer.buffer", "1"), config.Set("shutdown.timeout", "3s"))
	b.freeze()
	ctx, cancel := context.WithCancel(t.Context())
	sent := make(chan error, 1)
	go func() { sent <- p.Send(ctx, numbered(b.topic, 0)) }()
	apptest.Eventually(t, "the buffer is full", func() bool { return workOf(app, producerStep).Queued == 1 })
	cancel()
	if err := await(t, "Send", sent); !errors.Is(err, context.Canceled) {
		t.Errorf("Send returned %v", err)
	}

	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := p.Enqueue(ctx, numbered(b.topic, 1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Enqueue on a full buffer returned %v", err)
	}
	haltCleanly(t, app) // both callers were told
}

func TestSendingBeforeTheStartIsAnError(t *testing.T) {
	t.Parallel()
	b := &broker{addrs: refusingAddr(t)}
	text, _ := startError(t, b.module(), fx.Invoke(func(p *kafka.Producer) error { return p.Enqueue(t.Context(), numbered("orders", 0)) }))
	wantText(t, text, "has not started")
}

func TestAnUnusedModuleHasNoStep(t *testing.T) {
	t.Parallel()
	b := &broker{addrs: refusingAddr(t)}
	if _, ok := haltCleanly(t, apptest.Start(t, b.module())).Step(producerStep); ok {
		t.Error("there is a producer step")
	}
}
