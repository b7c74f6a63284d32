package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

// uncommitted returns an app that has committed offset 4, and handles message 4 on release.
func uncommitted(b *broker, opts ...fx.Option) (app *apptest.App, release func()) {
	h := holdAt(b.t, 4)
	b.produce(0, 5, 1)
	app = b.consume(h.handler, opts...)
	await(b.t, "message 4", h.entered)
	apptest.Eventually(b.t, "the periodic commit", func() bool { return b.committed() == 4 })
	return app, h.release
}

func TestARejectedFinalCommitIsReported(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for text, code := range map[string]*kerr.Error{"not authorized": kerr.GroupAuthorizationFailed, "partition was lost": kerr.UnknownMemberID} {
		t.Run(code.Message, func(t *testing.T) {
			t.Parallel()
			b := newFaultyBroker(t)
			app, release := uncommitted(b.broker)
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: code, Count: -1})
			go func() {
				<-app.Container.Stopping()
				release()
			}()
			haltWith(t, app, consumerStep, lifecycle.Failed, "offset 4 will be delivered again", "offset 5 was not committed", text)
			b.wantCommitted(4)
		})
	}
}

func TestTheFinalCommitIsReadBack(t *testing.T) {
	t.Parallel()
	b, l := newFaultyBroker(t), newLedger(t)
	b.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
		response.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: b.topic, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{}}}}
		return response, nil, true
	})
	b.produce(0, 3, 1)
	app := b.consume(l.record(succeed), set("commit_interval", "10ms"))
	l.await(3)
	haltWith(t, app, consumerStep, lifecycle.Failed, "offset 3 was not committed", "does not hold it")
}

func TestTheFinalCommitAndTheLeaveFollowAMovingCoordinator(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	app, release := uncommitted(b.broker)
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.NotCoordinator, Count: 3})
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.LeaveGroup}, Err: kerr.NotCoordinator, Count: 3})
	release()
	haltCleanly(t, app)
	b.wantCommitted(5)
	if members := b.describe().Members; len(members) != 0 {
		t.Errorf("the group still has %d members", len(members))
	}
}

func TestAnOffsetThatLeavesTheLogInMidStreamResumesWithAWarning(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b, l := newFaultyBroker(t), newLedger(t)
	b.produce(0, 3, 1)
	app := b.consume(l.record(succeed))
	l.await(3)
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1})
	check(fault.Wait(t.Context(), 1))
	b.produce(3, 10, 1)
	b.deleteBefore(8)
	fault.Remove()

	l.await(3 + 2)
	haltCleanly(t, app)
	wantText(t, app.Logs(), "out of range")
	b.wantCommitted(10)
}

func TestAStartNamesAMissingTopicOrAForbiddenGroup(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	b := newFaultyBroker(t)
	text, _ := startError(t, b.subscription(succeed), set("dead_letter_topic", "dread"), config.Set("kafka.start_timeout", "3s"))
	wantText(t, text, "topic dread", "does not exist")

	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	text, _ = startError(t, b.subscription(succeed))
	wantText(t, text, "group billing", "not authorized")
}
