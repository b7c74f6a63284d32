package kafka_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

func TestAGroupThatRefusesTheMemberFailsTheStart(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	text, _ := startError(t, b.subscription(succeed), set("session_timeout", "3s"))
	wantText(t, text, "cannot join the kafka group "+b.group, "session_timeout (3s)")

	b.consume(succeed)
	b.awaitGroup("Stable", 1)
	text, _ = startError(t, b.subscription(succeed), set("rebalance", "cooperative"))
	wantText(t, text, "rebalance: both")
}

func TestAMistypedTopicFailsTheStartOnABrokerThatWouldCreateIt(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	test := func(t *testing.T, b *broker) {
		b.topic += "-mistyped"
		text, _ := startError(t, b.subscription(succeed), config.Set("kafka.start_timeout", "3s"))
		wantText(t, text, "topic "+b.topic, "does not exist", "kafka.create_topics")
		haltCleanly(t, b.consume(succeed, config.Set("kafka.create_topics", "true")))
	}
	t.Run("embedded", func(t *testing.T) { test(t, newFaultyBroker(t, kfake.AllowAutoTopicCreation()).broker) })
	t.Run("Apache Kafka", func(t *testing.T) {
		realserver.Require(t, realserver.Kafka)
		test(t, anyBroker(t, 1))
	})
}

func TestANewPartitionIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"while serving", "while no member is up"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			b, l := anyBroker(t, 1), newLedger(t)
			b.produce(100, 105, 1)
			app := b.consume(l.record(succeed), set("start_at", "newest"))
			awaitLog(t, app, "partitions assigned")
			if when != "while serving" {
				haltCleanly(t, app)
			}
			b.growTo(3)
			b.produce(0, 9, 3)
			if when != "while serving" {
				app = b.consume(l.record(succeed), set("start_at", "newest"))
			}
			l.await(9)
			haltCleanly(t, app)
			l.wantEachOnce(0, 9)
		})
	}
}

func TestALiveGroupRollsOverToCooperativeAndBack(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const batch, keys = 300, 41
	b, l := anyBroker(t, 4), newLedger(t)
	member := func(rebalance string) *apptest.App {
		return b.consume(l.record(jitter), onPool(), set("rebalance", rebalance))
	}
	members, sent := []*apptest.App{member("eager"), member("eager")}, 0
	for _, deploy := range [][2]string{{"both", "cooperative-sticky"}, {"cooperative", "cooperative-sticky"}, {"both", "cooperative-sticky"}, {"eager", "range"}} {
		for i, old := range members {
			b.produce(sent, sent+batch, keys)
			l.await(sent + 20)
			sent += batch
			members[i] = member(deploy[0])
			haltCleanly(t, old)
		}
		b.awaitGroup("Stable", 2)
		if got := b.describe().Protocol; got != deploy[1] {
			t.Errorf("after the deploy with %s the group uses %s", deploy[0], got)
		}
	}
	l.await(sent)
	haltCleanly(t, members[0])
	haltCleanly(t, members[1])
	l.wantEachOnce(0, sent)
}

func TestACooperativeRebalanceDrainsOnlyWhatMoves(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l, entered, release := anyBroker(t, 2), newLedger(t), make(chan context.Context, 2), make(chan struct{})
	b.produce(0, 20, 2)
	first := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) < 2 {
			entered <- ctx
			select {
			case <-lifecycle.Stopping(ctx):
			case <-release:
			}
		}
		return nil
	}), set("rebalance", "cooperative"))
	contexts := []context.Context{await(t, "a message", entered), await(t, "another", entered)}

	second := b.consume(l.record(succeed), set("rebalance", "cooperative"))
	l.await(10)
	kept := 0
	for _, ctx := range contexts {
		select {
		case <-lifecycle.Stopping(ctx):
		default:
			kept++
		}
	}
	if moved := workOf(second, consumerStep); kept != 1 || moved.Finished+moved.Running < 9 {
		t.Errorf("%d of 2 partitions went on undisturbed, and the new member has %+v", kept, moved)
	}
	close(release)
	l.await(20)
	haltCleanly(t, first)
	haltCleanly(t, second)
	l.wantEachOnce(0, 20)
}

func TestACooperativeMemberStopsWhileTheGroupWaitsForAnother(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l, cooperative := anyBroker(t, 2), newLedger(t), set("rebalance", "cooperative")
	entered, release := make(chan context.Context, 100), make(chan struct{})
	idle := b.consume(l.record(succeed), cooperative, set("commit_interval", "1h"))
	busy := b.consume(l.record(func(ctx context.Context, _ *sarama.ConsumerMessage) error {
		entered <- ctx
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	}), cooperative, config.Set("shutdown.timeout", "5m"))
	awaitLog(t, busy, `partitions=map[`+b.topic)
	b.awaitGroup("Stable", 2)
	b.produce(0, 2, 2)
	ctx := await(t, "a slow handler", entered)
	stopped := haltInBackground(t, busy)
	await(t, "the drain", lifecycle.Stopping(ctx))
	successor := b.consume(l.record(succeed), cooperative)
	b.awaitGroup("PreparingRebalance", 3)
	time.Sleep(time.Second) // for the idle member's heartbeat, after which it is in its join

	b.produce(2, 40, 2)
	l.await(20)
	haltCleanly(t, idle)
	close(release)
	stopped()
	l.await(40)
	haltCleanly(t, successor)
	l.wantEachOnce(0, 40)
}

func TestNewestIsFixedBeforeTheStartReturns(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l := newFaultyBroker(t), newLedger(t)
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.CoordinatorLoadInProgress, Count: 5})
	b.consume(l.record(succeed), set("start_at", "newest"))
	b.produce(0, 5, 5)
	l.await(5)
}

func TestADeletedTopicCostsNoOtherAndIsReadFromItsStartIfItReturns(t *testing.T) {
	t.Parallel()
	realserver.Require(t, realserver.Kafka) // the embedded broker would create it again at once
	b, l, h := anyBroker(t, 1), newLedger(t), holdAt(t, 9)
	other := *b
	other.topic = b.createTopic(1)
	b.produce(0, 10, 10)
	app := b.consume(l.record(h.handler), set("topics", b.topic+","+other.topic))
	await(t, "the last message", h.entered)
	admin := b.admin()
	defer admin.Close()
	check(admin.DeleteTopic(b.topic))
	awaitLog(t, app, "cannot read a kafka partition")
	h.release()
	other.produce(10, 20, 10)
	apptest.Eventually(t, "the other topic is committed", func() bool { return other.committed() == 10 })

	b.createNamed(b.topic, 1)
	b.produce(20, 50, 30)
	l.await(50)
	apptest.Eventually(t, "the new topic is committed", func() bool { return b.committed() == 30 })
	haltCleanly(t, app)
}

// Another client knows nothing of the metadata, and commits its own.
func TestAForeignMemberAndAResetRepeatMessagesAndSkipNone(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	b.produce(0, 10, 10)
	run := func(handler kafka.Handler, count int) *ledger {
		l := newLedger(t)
		app := b.consume(l.record(handler), onPool())
		l.await(count)
		haltCleanly(t, app)
		return l
	}
	run(failAt(3), 9)
	metadata := b.commitBlock().Metadata

	foreign := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(b.addrs, ",")...), kgo.ConsumerGroup(b.group), kgo.ConsumeTopics(b.topic), kgo.DisableAutoCommit()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	records := foreign.PollRecords(ctx, 1).Records()
	if len(records) != 1 || records[0].Offset != 3 {
		t.Fatalf("the other client got %v, want offset 3", records)
	}
	check(foreign.CommitRecords(ctx, records...))
	foreign.Close()
	run(succeed, 6).wantEachOnce(4, 10)

	b.commit(1, metadata) // as a tool that keeps the metadata would
	run(succeed, 9).wantEachOnce(1, 10)
}

func TestAConsumerThatStandsStillSaysSo(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for reason, fault := range map[string]kfake.Fault{
		"offset 1 keeps failing":  {Keys: []kmsg.Key{kmsg.DeleteGroups}, Err: kerr.GroupAuthorizationFailed},
		"orders/0 cannot be read": {Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed},
		"not a working member":    {Keys: []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup}, Err: kerr.GroupAuthorizationFailed},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			b, l := newFaultyBroker(t), newLedger(t)
			b.produce(0, 1, 1)
			var mended atomic.Bool
			app := b.consume(l.record(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
				if mended.Load() || !strings.HasPrefix(reason, "offset") {
					return nil
				}
				return failAt(1)(ctx, msg)
			}), set("max_backoff", "1s"))
			apptest.Eventually(t, "the first commit", func() bool { return b.committed() == 1 })
			fault.Count = -1
			active := b.Fault(fault)
			if strings.HasPrefix(reason, "offset") {
				b.produce(1, 2, 1)
			}
			awaitLog(t, app, "standing still")
			wantText(t, app.Logs(), reason)
			if stalled := workOf(app, consumerStep).Stalled; stalled < 20*time.Second {
				t.Errorf("the metric says %s", stalled)
			}
			active.Remove()
			mended.Store(true)
			apptest.Eventually(t, "the metric is 0 again", func() bool { return workOf(app, consumerStep).Stalled == 0 })
		})
	}
}

func TestASecondClusterIsANamedModule(t *testing.T) {
	t.Parallel()
	first, second, l := anyBroker(t, 1), newFaultyBroker(t), newLedger(t)
	var main *kafka.Producer
	var audit struct {
		fx.In
		Producer  *kafka.Producer  `name:"audit"`
		Consumers *kafka.Consumers `name:"audit"`
	}
	app := first.consume(func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		return audit.Producer.Send(ctx, numbered(second.topic, number(msg)))
	}, kafka.Named("audit"), config.Set("kafka.named.audit.brokers", second.addrs), config.Set("kafka.named.audit.consumer.test.group", second.group),
		fx.Populate(&main, &audit), fx.Invoke(func() error {
			return audit.Consumers.Add(kafka.Subscription{Name: "test", Topics: []string{second.topic}, Handler: l.record(succeed)})
		}))
	enqueue(t, main, first.topic, 0, 5)
	l.await(5)
	report := haltCleanly(t, app)
	for _, name := range []string{consumerStep, producerStep, "kafka.audit.consumer.test", "kafka.audit.producer"} {
		if _, ok := report.Step(name); !ok {
			t.Errorf("there is no step %s", name)
		}
	}
	first.wantCommitted(5)
	second.wantCommitted(5)
}
