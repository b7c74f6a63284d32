package kafka_test

import (
	"context"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/test/tier"
)

func TestARollingRestartUnderLoadHandlesEveryMessageOnce(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const batch, keys = 600, 41
	b, l := anyBroker(t, 4), newLedger(t)
	member := func() *apptest.App { return b.consume(l.record(jitter), onPool()) }
	members := []*apptest.App{member(), member()}
	b.awaitGroup("Stable", 2)
	for round := range 3 {
		b.produce(round*batch, (round+1)*batch, keys)
		l.await(round*batch + 20)
		members = append(members, member())
		haltCleanly(t, members[round])
	}
	l.await(3 * batch)
	haltCleanly(t, members[3])
	haltCleanly(t, members[4])
	l.wantEachOnce(0, 3*batch)
}

func TestLeadersThatMoveUnderLoadCostNoMessage(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const batch, rounds = 100, 4
	cluster := must(kfake.NewCluster(kfake.NumBrokers(3)))
	t.Cleanup(cluster.Close)
	b, l := brokerAt(t, cluster.ListenAddrs()[0], 1), newLedger(t)
	var p *kafka.Producer
	app := b.consume(l.record(succeed), onPool(), fx.Populate(&p))
	for round := range rounds {
		enqueue(t, p, b.topic, round*batch, (round+1)*batch)
		check(cluster.MoveTopicPartition(b.topic, 0, int32(round%3)))
		l.await(round*batch + 1)
	}
	l.await(rounds * batch)
	haltCleanly(t, app)
	l.wantEachOnce(0, rounds*batch)
	b.wantCommitted(rounds * batch)
}

func TestAMemberThatJoinsDuringADrainWaitsForIt(t *testing.T) {
	t.Parallel()
	b, l, h := anyBroker(t, 2), newLedger(t), holdAt(t, 4)
	b.produce(0, 100, 10)
	old := b.consume(l.record(h.handler), onPool())
	ctx := await(t, "message 4", h.entered)
	stopped := haltInBackground(t, old)
	await(t, "the drain", lifecycle.Stopping(ctx))

	successor := b.consume(l.record(succeed), onPool())
	b.awaitGroup("PreparingRebalance", 2)
	h.release()
	stopped()
	l.await(100)
	haltCleanly(t, successor)
	l.wantEachOnce(0, 100)
}

func TestAMemberThatLeavesDuringAnothersDrainDoesNotWaitForIt(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l, h := anyBroker(t, 2), newLedger(t), holdAt(t, 4)
	b.produce(0, 100, 10)
	busy := b.consume(l.record(h.handler), onPool())
	ctx := await(t, "message 4", h.entered)

	visitor := b.consume(l.record(succeed), onPool())
	await(t, "the handler to be told of the rebalance", lifecycle.Stopping(ctx))
	haltCleanly(t, visitor) // It is blocked in its join.
	if members := b.describe().Members; len(members) != 1 {
		t.Errorf("the group has %d members, want 1", len(members))
	}
	h.release()
	l.await(100)
	haltCleanly(t, busy)
	l.wantEachOnce(0, 100)
}

// untilCancelled blocks the first call for message n until its context ends, and sends the cause.
func untilCancelled(n int) (handler func(context.Context, *sarama.ConsumerMessage) error, entered <-chan context.Context) {
	first, contexts := make(chan struct{}, 1), make(chan context.Context, 1)
	first <- struct{}{}
	close(first)
	return func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) != n {
			return nil
		}
		if _, ok := <-first; ok {
			contexts <- ctx
			<-ctx.Done()
		}
		return ctx.Err()
	}, contexts
}

func TestAHandlerIsCancelledBeforeARebalanceGoesOnWithoutIt(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l := anyBroker(t, 1), newLedger(t)
	b.produce(0, 6, 1)
	handler, entered := untilCancelled(3)
	settings := fx.Options(set("rebalance_timeout", "6s"), set("commit_interval", "1h"))
	slow := b.consume(l.record(handler), settings)
	ctx := await(t, "message 3", entered)

	b.consume(l.record(succeed), settings)
	await(t, "the handler to be cancelled", ctx.Done())
	wantText(t, context.Cause(ctx).Error(), "rebalance_timeout")
	l.await(6)
	l.wantEachOnce(0, 6)
	awaitLog(t, slow, "offset 3 will be delivered again")
}

func TestAHandlerIsCancelledWhenItsPartitionIsLost(t *testing.T) {
	inlineAndOnPool(t, func(t *testing.T, mode fx.Option) {
		b, l := newFaultyBroker(t), newLedger(t)
		b.produce(0, 6, 1)
		handler, entered := untilCancelled(3)
		app := b.consume(l.record(handler), mode)
		ctx := await(t, "message 3", entered)

		b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.IllegalGeneration})
		await(t, "the handler to be cancelled", ctx.Done())
		wantText(t, context.Cause(ctx).Error(), "the partition was lost")
		l.await(6)
		haltCleanly(t, app)
		b.wantCommitted(6)
	})
}

func TestAHandlerIsCancelledWhenTheGroupCannotBeHeard(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	b := newFaultyBroker(t)
	b.produce(0, 1, 1)
	handler, entered := untilCancelled(0)
	app := b.consume(handler, set("session_timeout", "6s"), config.Set("shutdown.timeout", "10s"))
	ctx := await(t, "the message", entered)
	b.freeze()
	await(t, "the handler to be cancelled", ctx.Done())
	wantText(t, context.Cause(ctx).Error(), "has not answered for 6s")
	haltWith(t, app, consumerStep, lifecycle.Forced, "offset 0 will be delivered again", "did not leave group billing")
}
