package kafka_test

import (
	"context"
	"errors"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func TestATopicThatDoesNotExistFailsOnlyItsOwnMessages(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const total = 12_000 // more than the buffer holds
	b := newFaultyBroker(t)
	p, app := b.producer()
	enqueue(t, p, "nowhere", 0, 1000)
	enqueue(t, p, b.topic, 0, total)
	if err := p.Send(t.Context(), numbered("nowhere", 0)); !errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		t.Errorf("Send returned %v", err)
	}
	if step := haltWith(t, app, producerStep, lifecycle.Failed, ": 1000 to nowhere:", "does not exist"); step.Abandoned != 1000 {
		t.Errorf("%d messages were abandoned, want 1000", step.Abandoned)
	}
	b.wantStored(b.topic, total)
}

func TestATopicThatHasFilledTheBufferHoldsUpNoOther(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	check(b.CreateTopic("stuck", 1, nil))
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "stuck", Err: kerr.NotEnoughReplicas, Count: -1})
	p, app := b.producer(config.Set("kafka.producer.buffer", "100"))
	enqueue(t, p, "stuck", 0, 100)
	enqueue(t, p, b.topic, 0, 999)
	check(p.Send(t.Context(), numbered(b.topic, 999)))
	apptest.Eventually(t, "the metric shows the wait", func() bool { return workOf(app, producerStep).Stalled > 0 })
	fault.Remove()
	haltCleanly(t, app)
	b.wantStored(b.topic, 1000)
	b.wantStored("stuck", 100)
}

func TestABatchWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	p, app := b.producer()
	check(p.Send(t.Context(), numbered(b.topic, 0)))
	for n := 1; n < 10; n++ {
		b.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
			b.DropControl()
			b.hangUp() // and then it stores the batch
			return nil, nil, false
		})
		check(p.Send(t.Context(), numbered(b.topic, n)))
	}
	haltCleanly(t, app)
	b.wantStored(b.topic, 10)
}

func TestAMessageThatWasTakenIsTheProducersOwn(t *testing.T) {
	t.Parallel()
	b := newFaultyBroker(t)
	p, app := b.producer()
	thaw := b.freeze()
	text := []byte{0}
	msg := &sarama.ProducerMessage{Topic: b.topic, Key: sarama.ByteEncoder(text), Value: sarama.ByteEncoder(text), Headers: []sarama.RecordHeader{{Key: text, Value: text}}}
	for n := range byte(10) {
		text[0] = '0' + n
		check(p.Enqueue(t.Context(), msg))
	}
	text[0], msg.Topic = 'x', "elsewhere"
	thaw()
	haltCleanly(t, app)
	b.wantStored(b.topic, 10)
	for _, got := range b.read(b.topic) {
		if want := string(got.Value); string(got.Key) != want || string(got.Headers[0].Key) != want || string(got.Headers[0].Value) != want {
			t.Errorf("message %s has the key %s and the header %s", want, got.Key, got.Headers[0])
		}
	}
}

func TestASendGivesUpInTimeForItsCallerToEndByItself(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	var in optionalPool
	p, app := b.producer(onPool(), fx.Populate(&in), config.Set("shutdown.timeout", "12s"))
	b.freeze()
	sent := make(chan error, 1)
	check(in.Pool.Submit(t.Context(), func(ctx context.Context) error {
		sent <- p.Send(ctx, numbered(b.topic, 0))
		return nil
	}))
	haltWith(t, app, "pool.biz", lifecycle.OK)
	wantText(t, await(t, "Send", sent).Error(), "no acknowledgement within")
}
