package kafka_test

import (
	"context"
	"maps"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func TestNothingPastAFailingMessageIsCommittedUntilItSucceeds(t *testing.T) {
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	b.produce(0, 8, 8)
	var attempts atomic.Int64
	var mended atomic.Bool
	// One worker: a message that waits for its retry must not occupy it.
	app := b.consume(l.record(func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) == 3 && !mended.Load() {
			attempts.Add(1)
			return errBroken
		}
		return nil
	}), pool("1", "16", "block"), set("backoff", "5ms"), set("max_backoff", "20ms"), set("commit_interval", "10ms"))

	l.await(7)
	apptest.Eventually(t, "0 to 2 are committed", func() bool { return b.committed() == 3 })
	more := attempts.Load() + 10
	apptest.Eventually(t, "further attempts", func() bool { return attempts.Load() > more })
	b.wantCommitted(3)
	wantText(t, app.Logs(), errBroken.Error())

	mended.Store(true)
	apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 8 })
	haltCleanly(t, app)
	l.wantEachOnce(0, 8)
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	b, calls := anyBroker(t, 1), make(chan time.Time, 5)
	b.produce(0, 1, 1)
	left := cap(calls)
	b.consume(func(context.Context, *sarama.ConsumerMessage) error {
		calls <- time.Now()
		if left--; left > 0 {
			return errBroken
		}
		return nil
	}, set("backoff", "20ms"))
	last := await(t, "the first attempt", calls)
	for want := 20 * time.Millisecond; want <= 160*time.Millisecond; want *= 2 {
		next := await(t, "a retry", calls)
		if pause := next.Sub(last); pause < want {
			t.Errorf("a retry came after %s, want at least %s", pause, want)
		}
		last = next
	}
}

func TestAPanicOrAGoexitIsAFailureThatIsRetried(t *testing.T) {
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, l := anyBroker(t, 1), newLedger(t)
		b.produce(0, 3, 1)
		var panicked, exited atomic.Bool
		app := b.consume(l.record(func(_ context.Context, msg *sarama.ConsumerMessage) error {
			if number(msg) == 1 && !panicked.Swap(true) {
				panic("out of ink")
			}
			if number(msg) == 2 && !exited.Swap(true) {
				runtime.Goexit()
			}
			return nil
		}), mode)
		l.await(3)
		haltCleanly(t, app)
		l.wantEachOnce(0, 3)
		b.wantCommitted(3)
		wantText(t, app.Logs(), "out of ink", "failure_test.go", "ended its goroutine")
	})
}

func TestAMessageThatKeepsFailingIsDeadLettered(t *testing.T) {
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, l := anyBroker(t, 1), newLedger(t)
		dead := b.createTopic(1)
		b.produce(0, 3, 1)
		bad := numbered(b.topic, 3)
		bad.Headers = []sarama.RecordHeader{{Key: []byte("trace"), Value: []byte("abc")}}
		b.send(bad, numbered(b.topic, 4))
		var attempts atomic.Int64
		app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
			attempts.Add(1)
			return failAt(3)(ctx, msg)
		}), mode, set("dead_letter_topic", dead), set("attempts", "3"), set("backoff", "1ms"))
		l.await(4)
		haltCleanly(t, app)
		b.wantCommitted(5)

		letters := b.read(dead)
		if len(letters) != 1 || attempts.Load() != 4+3 {
			t.Fatalf("%d dead letters after %d calls, want 1 after 7", len(letters), attempts.Load())
		}
		got := map[string]string{"key": string(letters[0].Key), "value": string(letters[0].Value)}
		for _, h := range letters[0].Headers {
			got[string(h.Key)] = string(h.Value)
		}
		want := map[string]string{
			"key": "key", "value": "3", "trace": "abc", "lastcall-topic": b.topic, "lastcall-partition": "0",
			"lastcall-offset": "3", "lastcall-group": b.group, "lastcall-error": errBroken.Error(),
		}
		if !maps.Equal(got, want) {
			t.Errorf("the dead letter is\n%v, want\n%v", got, want)
		}
	})
}

func TestNothingPastAFailingMessageIsCommittedUntilItsDeadLetterIsSafe(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l := newFaultyBroker(t), newLedger(t)
	check(b.CreateTopic("dead", 1, nil))
	b.produce(0, 5, 5)
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.TopicAuthorizationFailed, Count: -1})
	app := b.consume(l.record(failAt(3)), onPool(),
		set("dead_letter_topic", "dead"), set("attempts", "1"), set("max_backoff", "100ms"), set("commit_interval", "10ms"))

	l.await(4)
	apptest.Eventually(t, "dead letters are refused", func() bool { return fault.Hits() >= 3 && b.committed() >= 0 })
	b.wantCommitted(3)
	fault.Remove()
	apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 5 })
	haltCleanly(t, app)
	if letters := b.read("dead"); len(letters) != 1 {
		t.Errorf("%d dead letters, want 1", len(letters))
	}
}

func TestAMessageThatIsFailingAtTheStopIsLeftToTheNextOwner(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode    fx.Option
		handled int
	}{"inline": {fx.Options(), 3}, "on a pool": {onPool(), 499}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, l := anyBroker(t, 1), newLedger(t)
			b.produce(0, 500, 500)
			app := b.consume(l.record(failAt(3)), c.mode, set("backoff", "1h"), set("max_backoff", "1h"))
			l.await(c.handled)
			awaitLog(t, app, errBroken.Error())
			haltCleanly(t, app)
			b.wantCommitted(3)

			successor := b.consume(l.record(succeed), c.mode)
			l.await(500)
			haltCleanly(t, successor)
			l.wantEachOnce(0, 500)
			b.wantCommitted(500)
		})
	}
}

func TestAFailureDuringTheStopIsNoReasonForADeadLetter(t *testing.T) {
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	dead := b.createTopic(1)
	b.produce(0, 4, 4)
	app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) == 1 {
			<-lifecycle.Stopping(ctx)
			return errBroken
		}
		return nil
	}), onPool(), set("dead_letter_topic", dead), set("attempts", "1"))
	l.await(3)
	haltCleanly(t, app)
	b.wantCommitted(1)
	b.wantStored(dead, 0)
}
