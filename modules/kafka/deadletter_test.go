package kafka_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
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
	"github.com/lastcall/lastcall/test/tier"
)

// deadNumbers returns the messages in the dead-letter topic.
func (b *broker) deadNumbers(dead string) (numbers []int) {
	for _, letter := range b.read(dead) {
		numbers = append(numbers, number(letter))
	}
	return numbers
}

func TestAnOutageSetsNothingAsideAndKeepsTheOrder(t *testing.T) {
	tier.Slow(t)
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		const total, outage = 200, 22 * time.Second // longer than it takes to blame a bad message
		b, l := anyBroker(t, 1), newLedger(t)
		dead := b.createTopic(1)
		b.produce(0, total, 50)
		var began atomic.Pointer[time.Time]
		var lucky atomic.Bool
		app := b.consume(l.record(func(context.Context, *sarama.ConsumerMessage) error {
			if l.count() >= 20 {
				began.CompareAndSwap(nil, new(time.Now()))
				// One call gets through, as on a connection that still works.
				if since := time.Since(*began.Load()); since < outage && (since < 2*time.Second || lucky.Swap(true)) {
					return errBroken
				}
			}
			return nil
		}), mode, set("dead_letter_topic", dead))
		l.await(total)
		haltCleanly(t, app)
		l.wantEachOnce(0, total)
		b.wantStored(dead, 0)
	})
}

func TestWithoutAPoolAnOutageKeepsThePartitionsOrder(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, order := anyBroker(t, 1), make(chan int, 20)
	b.produce(0, cap(order), cap(order))
	var probed, mended atomic.Bool
	b.consume(func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if n := number(msg); mended.Load() {
			order <- n
			return nil
		} else if n > 0 {
			probed.Store(true)
		}
		return errBroken
	}, set("dead_letter_topic", b.createTopic(1)))
	apptest.Eventually(t, "a later message is tried", probed.Load)
	mended.Store(true)
	for want := range cap(order) {
		if got := await(t, "a message", order); got != want {
			t.Fatalf("message %d was handled when %d was due", got, want)
		}
	}
}

func TestBadMessagesAmongGoodOnesAreSetAside(t *testing.T) {
	tier.Slow(t)
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, l := anyBroker(t, 1), newLedger(t)
		dead := b.createTopic(1)
		b.produce(0, 300, 7)
		app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
			if n := number(msg); n == 30 || n == 31 {
				return errBroken
			}
			return jitter(ctx, msg)
		}), mode, set("dead_letter_topic", dead))
		l.await(298)
		apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 300 })
		haltCleanly(t, app)
		if got := slices.Sorted(slices.Values(b.deadNumbers(dead))); !slices.Equal(got, []int{30, 31}) {
			t.Errorf("the dead letters are %v, want 30 and 31", got)
		}
		wantText(t, app.Logs(), "keeps failing while others succeed")
	})
}

func TestABadMessageIsFoundBehindMoreOfItsKeyThanTheBufferHolds(t *testing.T) {
	tier.Slow(t)
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, l := anyBroker(t, 1), newLedger(t)
		dead := b.createTopic(1)
		b.produce(0, 200, 1)
		b.produce(200, 300, 50)
		app := b.consume(l.record(failAt(0)), mode, set("dead_letter_topic", dead))
		l.await(299)
		haltCleanly(t, app)
		l.wantEachOnce(1, 300)
		b.wantStored(dead, 1)
	})
}

func TestARetryAndADeadLetterGetTheMessageAsItCame(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	dead := b.createTopic(1)
	b.produce(123, 124, 1)
	app := b.consume(func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) != 123 {
			t.Errorf("an attempt got %s", msg.Value)
		}
		msg.Value = msg.Value[1:]
		return errBroken
	}, set("dead_letter_topic", dead), set("attempts", "2"))
	awaitLog(t, app, "was dead-lettered")
	if got := b.deadNumbers(dead); !slices.Equal(got, []int{123}) {
		t.Errorf("the dead letters are %v", got)
	}
}

func TestAStopDoesNotWaitForADeadLetterTopicThatIsStuck(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	check(b.CreateTopic("dead", 1, nil))
	b.produce(0, 1, 1)
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.NotEnoughReplicas, Count: -1})
	app := b.consume(failAt(0), set("dead_letter_topic", "dead"), set("attempts", "1"), config.Set("kafka.producer.retry_for", "1h"))
	check(fault.Wait(t.Context(), 1))
	haltCleanly(t, app)
	wantText(t, app.Logs(), "could not be dead-lettered", context.Canceled.Error())
	b.wantCommitted(-1)
}

func TestAPermanentErrorOrALongTimeSetsALoneMessageAside(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for because, c := range map[string]struct {
		err   error
		after string
	}{
		"its error is permanent": {fmt.Errorf("parse: %w", kafka.Permanent(errBroken)), "1h"},
		"it has failed for 1s":   {errBroken, "1s"},
	} {
		t.Run(because, func(t *testing.T) {
			t.Parallel()
			b := anyBroker(t, 1)
			dead := b.createTopic(1)
			b.produce(0, 1, 1)
			app := b.consume(func(context.Context, *sarama.ConsumerMessage) error { return c.err },
				set("dead_letter_topic", dead), set("dead_letter_after", c.after))
			awaitLog(t, app, because)
			haltCleanly(t, app)
			b.wantStored(dead, 1)
			b.wantCommitted(1)
		})
	}
}

func TestWithoutADeadLetterTopicAPermanentErrorDropsNothing(t *testing.T) {
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	b.produce(0, 1, 1)
	var failed atomic.Bool
	b.consume(l.record(func(context.Context, *sarama.ConsumerMessage) error {
		if !failed.Swap(true) {
			return kafka.Permanent(errBroken)
		}
		return nil
	}))
	l.await(1)
}

func TestAMessageAtTheBrokersLimitIsSetAsideWhole(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := anyBroker(t, 1)
	dead := b.createTopic(1)
	value := make([]byte, 1<<20-100) // and it does not compress
	must(rand.Read(value))
	b.send(&sarama.ProducerMessage{Topic: b.topic, Value: sarama.ByteEncoder(value)})
	app := b.consume(func(context.Context, *sarama.ConsumerMessage) error { return kafka.Permanent(errBroken) }, set("dead_letter_topic", dead))
	apptest.Eventually(t, "the partition moves on", func() bool { return b.committed() == 1 })
	haltCleanly(t, app)
	if letters := b.read(dead); len(letters) != 1 || !slices.Equal(letters[0].Value, value) {
		t.Errorf("there are %d dead letters, want the one message", len(letters))
	}
}

func TestAMessageThatCannotBeSetAsideGetsTheHandlerAgain(t *testing.T) {
	t.Parallel()
	b, l := newFaultyBroker(t), newLedger(t)
	check(b.CreateTopic("dead", 1, nil))
	b.produce(0, 2, 1)
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.MessageTooLarge, Count: -1})
	app := b.consume(l.record(func(context.Context, *sarama.ConsumerMessage) error {
		if fault.Hits() == 0 {
			return errBroken
		}
		return nil
	}), set("dead_letter_topic", "dead"), set("attempts", "1"))
	l.await(2)
	haltCleanly(t, app)
	l.wantEachOnce(0, 2)
	wantText(t, app.Logs(), "raise max.message.bytes of dead")
}

func TestDeadLettersAreSentBackOnceAndOnlyToTheirGroup(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, ours, theirs := anyBroker(t, 2), newLedger(t), newLedger(t)
	other := *b
	other.group += "-other"
	bystander := other.consume(theirs.record(succeed))
	b.produce(0, 10, 10)
	var mended atomic.Bool
	app := b.consume(ours.record(func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg)%3 == 0 && !mended.Load() {
			return kafka.Permanent(errBroken)
		}
		return nil
	}), set("dead_letter_topic", b.createTopic(2)), admin.Module(), config.Set("admin.addr", "127.0.0.1:0"))
	apptest.Eventually(t, "all are handled or set aside", func() bool { return workOf(app, consumerStep).Finished == 10 })

	mended.Store(true)
	for _, c := range [][2]string{{"test", "sent back: 4"}, {"test", "sent back: 0"}, {"tset", `no subscription "tset"`}} {
		response, err := http.Post(fmt.Sprintf("http://%s/kafka/consumer/%s/redrive", app.Container.Addr("admin"), c[0]), "", nil)
		check(err)
		wantText(t, string(must(io.ReadAll(response.Body))), c[1])
		check(response.Body.Close())
	}
	b.produce(10, 12, 12) // one for each partition, behind what was sent back
	ours.await(12)
	theirs.await(12)
	haltCleanly(t, app)
	haltCleanly(t, bystander)
	ours.wantEachOnce(0, 12)
	theirs.wantEachOnce(0, 12)
}

func TestTheMarkOfALetterThatWasSentBackCountsOnlyInItsTopic(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	for n, mark := range []string{"upstream/billing", b.topic + "/" + b.group, b.topic + "/billing"} {
		msg := numbered(b.topic, n)
		msg.Headers = []sarama.RecordHeader{{Key: []byte("lastcall-only-for"), Value: []byte(mark)}}
		b.send(msg)
	}
	b.consume(l.record(func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if len(msg.Headers) > 0 {
			t.Errorf("the handler could pass on the header %s", msg.Headers[0].Key)
		}
		return nil
	}))
	apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 3 })
	l.wantEachOnce(0, 2)
}

func TestSendingBackFailsIfTheLettersCannotBeRead(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	check(b.CreateTopic("dead", 1, nil))
	b.send(numbered("dead", 0))
	var consumers *kafka.Consumers
	app := b.consume(succeed, set("dead_letter_topic", "dead"), fx.Populate(&consumers))
	awaitLog(t, app, "partitions assigned")
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "dead", Err: kerr.NotLeaderForPartition, Count: -1})
	if sent, err := consumers.Redrive(t.Context(), "test"); err == nil {
		t.Errorf("it sent %d back, and gave no error", sent)
	}
}

func TestATombstoneAndAnEmptyKeyStayWhatTheyAre(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := anyBroker(t, 1)
	dead := b.createTopic(1)
	var p *kafka.Producer
	app := b.consume(func(context.Context, *sarama.ConsumerMessage) error { return kafka.Permanent(errBroken) }, set("dead_letter_topic", dead), fx.Populate(&p))
	check(p.Send(t.Context(), &sarama.ProducerMessage{Topic: b.topic, Key: sarama.StringEncoder("")}))
	check(p.Send(t.Context(), &sarama.ProducerMessage{Topic: b.topic, Value: sarama.ByteEncoder{}}))
	apptest.Eventually(t, "both are set aside", func() bool { return b.committed() == 2 })
	haltCleanly(t, app)
	if letters := b.read(dead); letters[0].Key == nil || letters[0].Value != nil || letters[1].Key != nil || letters[1].Value == nil {
		t.Errorf("the letters are %#v and %#v", letters[0], letters[1])
	}
}
