package kafka_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/workerpool"
)

const (
	consumerStep = "kafka.consumer.test"
	producerStep = "kafka.producer"
)

var errBroken = errors.New("the ledger is broken")

func set(key, value string) fx.Option { return config.Set(consumerStep+"."+key, value) }

func (b *broker) module() fx.Option {
	return fx.Options(kafka.Module(), config.Set("kafka.brokers", b.addrs))
}

type optionalPool struct {
	fx.In
	Pool *workerpool.Pool `name:"biz" optional:"true"`
}

// subscription consumes b's topic: on the app's pool if it has one, else inline.
func (b *broker) subscription(handler kafka.Handler) fx.Option {
	return fx.Options(b.module(), set("group", b.group), fx.Invoke(func(cs *kafka.Consumers, in optionalPool) error {
		sub := kafka.Subscription{Name: "test", Topics: []string{b.topic}, Handler: handler}
		if in.Pool != nil {
			sub.Pool = in.Pool
		}
		return cs.Add(sub)
	}))
}

func (b *broker) consume(handler kafka.Handler, opts ...fx.Option) *apptest.App {
	b.t.Helper()
	return apptest.Start(b.t, b.subscription(handler), fx.Options(opts...))
}

func (b *broker) producer(opts ...fx.Option) (*kafka.Producer, *apptest.App) {
	b.t.Helper()
	var p *kafka.Producer
	app := apptest.Start(b.t, b.module(), fx.Populate(&p), fx.Options(opts...))
	return p, app
}

func pool(workers, queue, whenFull string) fx.Option {
	return fx.Options(workerpool.Module("biz"),
		config.Set("pool.biz.core", workers), config.Set("pool.biz.max", workers),
		config.Set("pool.biz.queue", queue), config.Set("pool.biz.when_full", whenFull))
}

func onPool() fx.Option { return pool("8", "16", "block") }

func inlineAndOnPool(t *testing.T, test func(t *testing.T, mode fx.Option)) {
	t.Parallel()
	for name, mode := range map[string]fx.Option{"inline": fx.Options(), "on a pool": onPool()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func awaitLog(t testing.TB, app *apptest.App, text string) {
	t.Helper()
	apptest.Eventually(t, "the log says "+text, func() bool { return strings.Contains(app.Logs(), text) })
}

func workOf(app *apptest.App, step string) lifecycle.Work { return statusOf(app, step).Work }

func statusOf(app *apptest.App, step string) lifecycle.Status {
	for _, s := range app.Container.Steps() {
		if s.Name == step {
			return s
		}
	}
	panic("no step " + step)
}

func haltCleanly(t testing.TB, app *apptest.App) lifecycle.Report {
	t.Helper()
	report, err := app.Halt()
	if err != nil {
		t.Errorf("the stop failed: %v\n%s", err, app.Logs())
	}
	return report
}

// haltInBackground returns a function that waits for the clean stop.
func haltInBackground(t testing.TB, app *apptest.App) (wait func()) {
	var wg sync.WaitGroup
	wg.Go(func() { haltCleanly(t, app) })
	t.Cleanup(wg.Wait)
	return wg.Wait
}

// haltWith stops app and checks how the step ended, and what its error says.
func haltWith(t testing.TB, app *apptest.App, name string, want lifecycle.Outcome, texts ...string) lifecycle.StepReport {
	t.Helper()
	report, _ := app.Halt()
	step, _ := report.Step(name)
	if step.Outcome != want {
		t.Errorf("%s ended %v, want %v: %s", name, step.Outcome, want, step.Error)
	}
	wantText(t, step.Error, texts...)
	return step
}

func wantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from: %s", text, got)
		}
	}
}

// startError is why an app cannot be built or started.
func startError(t testing.TB, opts ...fx.Option) (string, *apptest.App) {
	t.Helper()
	app := apptest.New(t, opts...)
	err := app.Start(t.Context())
	if err == nil {
		t.Fatal("the start succeeded")
	}
	return err.Error(), app
}

// A ledger records handled messages, across all the members of a group. It
// fails the test if a key runs in two places at once, or out of order.
type ledger struct {
	t       testing.TB
	mu      sync.Mutex
	handled map[int]int
	busy    map[string]bool
	last    map[string]int
}

func newLedger(t testing.TB) *ledger {
	return &ledger{t: t, handled: map[int]int{}, busy: map[string]bool{}, last: map[string]int{}}
}

func succeed(context.Context, *sarama.ConsumerMessage) error { return nil }

// jitter makes messages finish out of order.
func jitter(_ context.Context, msg *sarama.ConsumerMessage) error {
	time.Sleep(time.Duration(number(msg)*7%11) * time.Millisecond)
	return nil
}

func (l *ledger) record(handler kafka.Handler) kafka.Handler {
	return func(ctx context.Context, msg *sarama.ConsumerMessage) (err error) {
		key, n := string(msg.Key), number(msg)
		l.mu.Lock()
		if l.busy[key] {
			l.t.Errorf("%s runs in two places at once", key)
		}
		l.busy[key] = true
		l.mu.Unlock()

		err = errors.New("panicked")
		defer func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.busy, key)
			if err != nil {
				return
			}
			if l.handled[n]++; l.handled[n] == 1 && n < l.last[key] {
				l.t.Errorf("%s: %d was handled after %d", key, n, l.last[key])
			}
			l.last[key] = n
		}()
		return handler(ctx, msg)
	}
}

// note records a message that another process has handled.
func (l *ledger) note(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handled[n]++
}

func (l *ledger) snapshot() map[int]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.handled)
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.handled)
}

func (l *ledger) await(count int) {
	l.t.Helper()
	apptest.Eventually(l.t, "enough messages are handled", func() bool { return l.count() >= count })
}

func (l *ledger) wantEachOnce(from, to int) {
	l.t.Helper()
	handled := l.snapshot()
	for n := from; n < to; n++ {
		if handled[n] != 1 {
			l.t.Fatalf("message %d was handled %d times", n, handled[n])
		}
	}
	if len(handled) != to-from {
		l.t.Errorf("%d messages were handled, want %d", len(handled), to-from)
	}
}

// A hold keeps the handler of one message waiting.
type hold struct {
	entered chan context.Context
	release func()
	handler kafka.Handler
}

// holdAt ignores its context, like a handler that is stuck.
func holdAt(t testing.TB, n int) *hold {
	released := make(chan struct{})
	h := &hold{entered: make(chan context.Context, 16), release: sync.OnceFunc(func() { close(released) })}
	h.handler = func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) != n {
			return nil
		}
		h.entered <- ctx
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return ctx.Err()
	}
	return h
}

func failAt(n int) kafka.Handler {
	return func(_ context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) == n {
			return errBroken
		}
		return nil
	}
}
