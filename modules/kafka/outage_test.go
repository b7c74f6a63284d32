package kafka_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

func TestOutagesOfTheEmbeddedBroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	t.Run("down and restarted", func(t *testing.T) {
		t.Parallel()
		b := newFaultyBroker(t, kfake.DataDir(t.TempDir()))
		whileDown().run(t, b.addrs, b.down, b.up)
	})
	t.Run("frozen and thawed", func(t *testing.T) {
		t.Parallel()
		b := newFaultyBroker(t)
		var thaw func()
		whileFrozen().run(t, b.addrs, func() { thaw = b.freeze() }, func() { thaw() })
	})
}

func TestOutagesOfApacheKafka(t *testing.T) {
	t.Parallel()
	server := realserver.ForTest(t, realserver.Kafka, realserver.Options{})
	t.Run("frozen and thawed", func(t *testing.T) {
		whileFrozen().run(t, server.Addr(), func() { check(server.Freeze()) }, func() { check(server.Thaw()) })
	})
	t.Run("down and restarted", func(t *testing.T) {
		whileDown().run(t, server.Addr(), func() { check(server.Kill()) }, func() { check(server.Restart(t.Context())) })
	})
}

// An outage is one case's view of a fault that all cases share, since a broker
// is slow to start. Each call returns once every case has made it, and the
// broker has gone or come back.
type outage struct{ begin, end func() }

type outageCases map[string]func(*testing.T, *broker, outage)

func whileFrozen() outageCases {
	return outageCases{
		"a start fails and names the address":           startFails,
		"a start that is given up returns":              startIsGivenUp,
		"a start waits for the broker":                  startWaits,
		"a service carries on":                          serviceCarriesOn,
		"a member that lost its partitions joins again": memberJoinsAgain,
		"a stop reports what is uncommitted and unsent": stopIsForced,
		"an idle stop abandons nothing":                 stopIsIdle,
		"a stop is clean if the broker returns in time": stopOutlasts,
	}
}

func whileDown() outageCases {
	cases := whileFrozen()
	cases["a producer that gave up on messages sends later ones"] = producerRecovers // for a frozen broker they wait
	return cases
}

func (cases outageCases) run(t *testing.T, addrs string, begin, end func()) {
	var prepared, tried, all sync.WaitGroup
	prepared.Add(len(cases))
	tried.Add(len(cases))
	began, ended := make(chan struct{}), make(chan struct{})
	for name, test := range cases {
		o := outage{
			begin: sync.OnceFunc(func() { prepared.Done(); <-began }),
			end:   sync.OnceFunc(func() { tried.Done(); <-ended }),
		}
		all.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, brokerAt(t, addrs, 1), o) })
			o.begin() // in case it has failed early, or was not selected
			o.end()
		})
	}
	prepared.Wait()
	begin()
	close(began)
	tried.Wait()
	end()
	close(ended)
	all.Wait()
}

// patient outlasts a broker's restart on a busy machine.
func patient() fx.Option {
	return fx.Options(set("session_timeout", "4m"), config.Set("kafka.producer.retry_for", "4m"),
		config.Set("kafka.start_timeout", "4m"), config.Set("startup.timeout", "5m"), config.Set("shutdown.timeout", "5m"))
}

func enqueue(t *testing.T, p *kafka.Producer, topic string, from, to int) {
	for n := from; n < to; n++ {
		check(p.Enqueue(t.Context(), numbered(topic, n)))
	}
}

// wantStored wants the numbers below count, once each and in order.
func (b *broker) wantStored(topic string, count int) {
	b.t.Helper()
	stored := b.read(topic)
	for due, msg := range stored {
		if n := number(msg); n != due {
			b.t.Fatalf("message %d is stored where %d is due", n, due)
		}
	}
	if len(stored) != count {
		b.t.Errorf("%d messages are stored, want %d", len(stored), count)
	}
}

func wantDeadlineKept(t *testing.T, app *apptest.App) {
	t.Helper()
	if report, _ := app.Halt(); report.Duration > report.Timeout+time.Second {
		t.Errorf("the stop took %s of %s", report.Duration, report.Timeout)
	}
}

func startFails(t *testing.T, b *broker, o outage) {
	o.begin()
	for step, option := range map[string]fx.Option{
		consumerStep: b.subscription(succeed),
		producerStep: fx.Options(b.module(), fx.Invoke(func(*kafka.Producer) {})),
	} {
		text, _ := startError(t, option, config.Set("kafka.start_timeout", "500ms"))
		wantText(t, text, step, "kafka at "+b.addrs, "kafka.start_timeout")
	}
}

func startIsGivenUp(t *testing.T, b *broker, o outage) {
	o.begin()
	text, app := startError(t, b.subscription(succeed), patient(), config.Set("startup.timeout", "500ms"))
	wantText(t, text, "given up", consumerStep)
	report, _ := app.Container.Report()
	if step, _ := report.Step(consumerStep); step.Outcome == lifecycle.Abandoned {
		t.Errorf("the start ignored its context: %s", step.Error)
	}
}

func startWaits(t *testing.T, b *broker, o outage) {
	l := newLedger(t)
	b.produce(0, 3, 1)
	o.begin()
	app := apptest.New(t, b.subscription(l.record(succeed)), patient())
	started := make(chan error, 1)
	go func() { started <- app.Start(t.Context()) }()
	apptest.Eventually(t, "the start begins", func() bool { return app.Container.State() == lifecycle.StateStarting })

	o.end()
	if err := await(t, "the start", started); err != nil {
		t.Fatal(err)
	}
	l.await(3)
	haltCleanly(t, app)
	l.wantEachOnce(0, 3)
}

func serviceCarriesOn(t *testing.T, b *broker, o outage) {
	var p *kafka.Producer
	l, h := newLedger(t), holdAt(t, 49)
	app := b.consume(l.record(h.handler), onPool(), patient(), fx.Populate(&p))
	enqueue(t, p, b.topic, 0, 50)
	await(t, "message 49", h.entered)
	o.begin()
	h.release()
	enqueue(t, p, b.topic, 50, 100)

	o.end()
	check(p.Send(t.Context(), numbered(b.topic, 100)))
	l.await(101)
	haltCleanly(t, app)
	b.wantStored(b.topic, 101)
	b.wantCommitted(101)
	l.wantEachOnce(0, 101)
}

func memberJoinsAgain(t *testing.T, b *broker, o outage) {
	l := newLedger(t)
	b.produce(0, 6, 1)
	handler, entered := untilCancelled(3)
	app := b.consume(l.record(handler), set("session_timeout", "6s"))
	ctx := await(t, "message 3", entered)
	o.begin()
	await(t, "the handler to be cancelled", ctx.Done())
	wantText(t, context.Cause(ctx).Error(), "the partition was lost", "has not answered for 6s")

	o.end()
	l.await(6)
	apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 6 })
	haltCleanly(t, app)
}

func producerRecovers(t *testing.T, b *broker, o outage) {
	p, app := b.producer(config.Set("kafka.producer.retry_for", "500ms"))
	// So short a patience can run out on a healthy broker too, while a new topic gets its leader.
	sent := func() bool { return p.Send(t.Context(), numbered(b.topic, 0)) == nil }
	apptest.Eventually(t, "a message is sent before the outage", sent)
	o.begin()
	enqueue(t, p, b.topic, 1, 6)
	awaitLog(t, app, "was not sent")

	o.end()
	apptest.Eventually(t, "a message is sent after the outage", sent)
	haltWith(t, app, producerStep, lifecycle.Failed, "not sent", " to "+b.topic)
	stored := map[int]bool{}
	for _, msg := range b.read(b.topic) {
		stored[number(msg)] = true
	}
	if missing, counted := int64(6-len(stored)), workOf(app, producerStep).Abandoned; missing > counted {
		t.Errorf("%d messages are missing, and only %d were counted", missing, counted)
	}
}

func stopIsForced(t *testing.T, b *broker, o outage) {
	var p *kafka.Producer
	invoices := b.createTopic(1)
	app, release := uncommitted(b, fx.Populate(&p), patient(), config.Set("shutdown.timeout", "8s"))
	check(p.Send(t.Context(), numbered(invoices, 0)))
	o.begin()
	release()
	enqueue(t, p, invoices, 1, 4)

	haltWith(t, app, consumerStep, lifecycle.Forced, b.topic+"/0: offset 4 will be delivered again", "offset 5 was not committed", "did not leave group")
	if step := haltWith(t, app, producerStep, lifecycle.Forced, "not sent", "3 to "+invoices); step.Abandoned != 3 {
		t.Errorf("the producer abandoned %d messages, want 3", step.Abandoned)
	}
	wantDeadlineKept(t, app)

	// A frozen broker may yet act on what it was sent, so the report errs towards loss.
	o.end()
	if offset := b.committed(); offset != 4 && offset != 5 {
		t.Errorf("the committed offset is %d, and the report says 4", offset)
	}
	if stored := b.read(invoices); len(stored) == 0 || number(stored[0]) != 0 {
		t.Error("the message that was acknowledged is not stored")
	}
}

func stopIsIdle(t *testing.T, b *broker, o outage) {
	var p *kafka.Producer
	app, release := uncommitted(b, fx.Populate(&p), config.Set("shutdown.timeout", "8s"))
	release()
	apptest.Eventually(t, "all are committed", func() bool { return b.committed() == 5 })
	o.begin()

	report, _ := app.Halt()
	step, _ := report.Step(consumerStep)
	wantText(t, step.Error, "did not leave group "+b.group)
	if step.Abandoned != 0 || step.Outcome == lifecycle.Abandoned {
		t.Errorf("the consumer ended %s, and abandoned %d messages", step.Outcome, step.Abandoned)
	}
	haltWith(t, app, producerStep, lifecycle.OK)
	wantDeadlineKept(t, app)
}

func stopOutlasts(t *testing.T, b *broker, o outage) {
	var p *kafka.Producer
	invoices := b.createTopic(1)
	app, release := uncommitted(b, fx.Populate(&p), patient())
	o.begin()
	release()
	enqueue(t, p, invoices, 0, 3)
	stopped := haltInBackground(t, app)
	await(t, "the stop", app.Container.Stopping())

	o.end()
	stopped()
	b.wantCommitted(5)
	b.wantStored(invoices, 3)
	// The group need not be empty: a broker that thaws can fail to store a leave, and bring the member back.
}
