package kafka_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func TestSuccessorsSeeNoGapAndNoDuplicate(t *testing.T) {
	tier.Slow(t)
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		const total = 1200
		b, l := anyBroker(t, 4), newLedger(t)
		b.produce(0, total, 37)
		var finished int64
		for _, stopAt := range []int{100, 400, total} {
			// A backlog remains at the stop, however late the test asks for it.
			app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
				if l.count() >= stopAt {
					<-lifecycle.Stopping(ctx)
				}
				return jitter(ctx, msg)
			}), mode, set("buffer", "32"))
			l.await(stopAt)
			step, _ := haltCleanly(t, app).Step(consumerStep)
			if stopAt < total && l.count() == total {
				t.Error("the stop worked through the backlog")
			}
			if members := b.describe().Members; len(members) != 0 || step.Abandoned != 0 {
				t.Errorf("after the stop the group has %d members, and %d messages are abandoned", len(members), step.Abandoned)
			}
			finished += workOf(app, consumerStep).Finished
		}
		l.wantEachOnce(0, total)
		if finished != total {
			t.Errorf("the steps counted %d messages, want %d", finished, total)
		}
	})
}

func TestAStopWaitsOnlyForRunningHandlersAndTheNextOwnerDoesTheRest(t *testing.T) {
	t.Parallel()
	b, l, h := anyBroker(t, 1), newLedger(t), holdAt(t, 0)
	for n, key := range "aaabaca" {
		b.send(&sarama.ProducerMessage{Topic: b.topic, Key: sarama.StringEncoder(string(key)), Value: sarama.StringEncoder(fmt.Sprint(n))})
	}
	app := b.consume(l.record(h.handler), onPool())
	ctx := await(t, "message 0", h.entered)
	l.await(2) // 3 and 5, which have other keys

	stopped := haltInBackground(t, app)
	await(t, "the handler to be told of the stop", lifecycle.Stopping(ctx))
	h.release() // It fails if its context was cancelled.
	stopped()
	if handled := l.snapshot(); !maps.Equal(handled, map[int]int{0: 1, 3: 1, 5: 1}) {
		t.Errorf("the stop left %v handled, want 0, 3 and 5", handled)
	}
	b.wantCommitted(1)

	successor := b.consume(l.record(succeed), onPool())
	l.await(7)
	haltCleanly(t, successor)
	l.wantEachOnce(0, 7)
	b.wantCommitted(7)
}

func TestKeysKeepTheirOrderWhileOthersRunSideBySide(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const keys, total = 8, 400
	b, l := anyBroker(t, 1), newLedger(t)
	b.produce(0, total, keys)
	var together sync.WaitGroup
	together.Add(keys)
	var failed sync.Map
	app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		n := number(msg)
		if n < keys {
			together.Done()
			together.Wait()
		} else if _, again := failed.LoadOrStore(n, true); n%13 == 0 && !again {
			return errBroken
		}
		return jitter(ctx, msg)
	}), onPool(), set("backoff", "5ms"))
	l.await(total)
	haltCleanly(t, app)
	l.wantEachOnce(0, total)
}

func TestMessagesWithoutAKeyDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	b, h := anyBroker(t, 1), holdAt(t, 0)
	b.send(&sarama.ProducerMessage{Topic: b.topic, Value: sarama.StringEncoder("0")}, &sarama.ProducerMessage{Topic: b.topic, Value: sarama.StringEncoder("1")})
	app := b.consume(h.handler, onPool())
	apptest.Eventually(t, "message 1 overtakes", func() bool { return workOf(app, consumerStep).Finished == 1 })
	h.release()
	haltCleanly(t, app)
	b.wantCommitted(2)
}

func TestAFullPoolLosesNoMessage(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, whenFull := range []string{"block", "reject", "caller"} {
		t.Run(whenFull, func(t *testing.T) {
			t.Parallel()
			const total = 300
			b, l := anyBroker(t, 4), newLedger(t)
			b.produce(0, total, 23)
			dead := b.createTopic(1)
			for _, stopAt := range []int{total / 3, total} {
				app := b.consume(l.record(jitter), pool("2", "0", whenFull), set("attempts", "1"), set("dead_letter_topic", dead))
				l.await(stopAt)
				haltCleanly(t, app)
			}
			l.wantEachOnce(0, total)
			if letters := b.read(dead); len(letters) != 0 {
				t.Errorf("%d refusals counted as failures", len(letters))
			}
		})
	}
}

type fetchCounter struct{ furthest atomic.Int64 }

func (c *fetchCounter) OnConsume(msg *sarama.ConsumerMessage) { c.furthest.Store(msg.Offset) }

func TestALargeBacklogStaysOnTheBroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const total, buffer = 20_000, 50
	b, l, h := anyBroker(t, 1), newLedger(t), holdAt(t, 1)
	b.produce(0, total, total)
	var fetched fetchCounter
	app := b.consume(l.record(h.handler), pool("8", "10000", "block"), set("buffer", fmt.Sprint(buffer)),
		config.Adjust(consumerStep, func(c *sarama.Config) { c.Consumer.Interceptors = []sarama.ConsumerInterceptor{&fetched} }))

	l.await(buffer) // 0, and all of the window but 1
	apptest.Eventually(t, "the periodic commit", func() bool { return b.committed() == 1 })
	if handled, taken := l.count(), fetched.furthest.Load(); handled != buffer || taken > buffer+300 {
		t.Errorf("behind a stuck message %d were handled and %d taken; the buffer is %d, and sarama's 256", handled, taken, buffer)
	}
	h.release()
	l.await(total)
	haltCleanly(t, app)
	l.wantEachOnce(0, total)
}

func TestAHandlerThatNeverReturnsIsForcedAndFinishedWorkIsCommitted(t *testing.T) {
	tier.Slow(t)
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, h := anyBroker(t, 1), holdAt(t, 5)
		b.produce(0, 6, 6)
		app := b.consume(h.handler, mode, set("commit_interval", "1h"), config.Set("shutdown.timeout", "8s"))
		ctx := await(t, "message 5", h.entered)

		step := haltWith(t, app, consumerStep, lifecycle.Forced, "/0: offset 5 will be delivered again", "did not finish")
		if step.Abandoned != 1 {
			t.Errorf("%d messages were abandoned, want 1", step.Abandoned)
		}
		await(t, "the handler's context to be cancelled", ctx.Done())
		b.wantCommitted(5)
	})
}

func TestForceReachesAHandlerOnAPoolThatIsNotForced(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, entered := anyBroker(t, 1), make(chan struct{}, 1)
	b.produce(0, 1, 1)
	app := b.consume(func(ctx context.Context, _ *sarama.ConsumerMessage) error {
		entered <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}, onPool(), config.Set("shutdown.timeout", "8s"))
	await(t, "the message", entered)
	haltWith(t, app, consumerStep, lifecycle.Forced, "offset 0 will be delivered again")
	haltWith(t, app, "pool.biz", lifecycle.OK)
	b.wantCommitted(-1)
}

func TestNewestIsFixedAtTheFirstJoin(t *testing.T) {
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	b.produce(0, 5, 1)
	first := b.consume(l.record(succeed), set("start_at", "newest"))
	awaitLog(t, first, "partitions assigned")
	haltCleanly(t, first)

	b.produce(5, 8, 1)
	second := b.consume(l.record(succeed), set("start_at", "newest"))
	l.await(3)
	haltCleanly(t, second)
	l.wantEachOnce(5, 8)
}

func TestAnOffsetOutOfRangeResumesByTheRuleWithAWarning(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, rule string
		committed  int64
		first      int
	}{
		{"deleted", "oldest", 2, 6},
		{"deleted", "newest", 2, 10},
		{"past the end", "oldest", 1000, 6},
		{"past the end", "newest", 1000, 10},
	} {
		t.Run(c.name+" "+c.rule, func(t *testing.T) {
			t.Parallel()
			b, l := anyBroker(t, 1), newLedger(t)
			b.produce(0, 10, 1)
			b.commit(c.committed, "")
			b.deleteBefore(6)

			app := b.consume(l.record(succeed), set("start_at", c.rule))
			awaitLog(t, app, "out of range")
			b.produce(10, 12, 1)
			l.await(12 - c.first)
			haltCleanly(t, app)
			l.wantEachOnce(c.first, 12)
			b.wantCommitted(12)
		})
	}
}

func TestTwentyCyclesLeaveNothingBehind(t *testing.T) {
	tier.Slow(t)
	b, l := newFaultyBroker(t), newLedger(t) // Real Kafka delays each first join by 3 s.
	check(b.CreateTopic("dead", 1, nil))
	cycle := func(t *testing.T, n int) {
		own := *b.broker
		own.t = t
		p, producing := own.producer()
		check(p.Enqueue(t.Context(), numbered(b.topic, n)))
		haltCleanly(t, producing)
		consuming := own.consume(l.record(succeed), onPool(), set("dead_letter_topic", "dead"))
		l.await(n + 1)
		haltCleanly(t, consuming)
	}
	cycle(t, 0) // starts the goroutines that kfake keeps for a group
	t.Run("checked", func(t *testing.T) {
		apptest.NoLeaks(t)
		for n := range 20 {
			cycle(t, n+1)
		}
	})
	l.wantEachOnce(0, 21)
}

func TestTheGapsOfTransactionsHoldUpNoCommit(t *testing.T) {
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	conf := sarama.NewConfig()
	conf.Producer.Idempotent, conf.Producer.Transaction.ID, conf.Net.MaxOpenRequests = true, b.group, 1
	conf.Producer.RequiredAcks, conf.Producer.Return.Successes, conf.Producer.Transaction.Retry.Max = sarama.WaitForAll, true, 600
	p := must(sarama.NewSyncProducer(strings.Split(b.addrs, ","), conf))
	defer p.Close()
	transact := func(n int, end func() error) {
		check(p.BeginTxn())
		check(p.SendMessages([]*sarama.ProducerMessage{{Topic: b.topic, Key: sarama.StringEncoder(fmt.Sprint(n)), Value: sarama.StringEncoder(fmt.Sprint(n))}}))
		check(end())
	}
	for n := range 6 {
		transact(1000+n, p.AbortTxn)
		transact(n, p.CommitTxn)
	}
	app := b.consume(l.record(failAt(3)), onPool())
	l.await(5)
	haltCleanly(t, app)
	app = b.consume(l.record(succeed))
	l.await(6)
	haltCleanly(t, app)
	l.wantEachOnce(0, 6)
	b.wantCommitted(6*4 - 1) // each transaction takes two offsets
}
