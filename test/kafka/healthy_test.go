//go:build linux

package kafka_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

func ownKey(n int) string { return fmt.Sprint("key-", n) }

func someKeys(n int) string { return ownKey(n % 97) }

func restartsLoseAndRepeatNothing(t *testing.T, c *cluster) {
	const burst, batch = 25, 100
	f := newFleet(t, c, "slow")
	c.send(t, f.topic, -1, 0, func(int) string { return badKey })
	// The hot key has a backlog throughout: it gets on by two messages a second.
	key := func(n int) string {
		if n < burst && n%5 != 0 || n%25 == 0 {
			return "hot"
		}
		return someKeys(n)
	}
	c.send(t, f.topic, 0, burst, key)
	replicas, sent, restarts := []*replica{f.start(), f.start()}, burst, choose(4, 20)
	var longest time.Duration
	for i := range restarts {
		c.send(t, f.topic, sent, sent+batch, key)
		sent += batch
		distinct, _ := f.count()
		f.awaitHandled(distinct + batch/2)
		old := replicas[i%2]
		if i%4 < 2 { // Half of the restarts stop first.
			replicas[i%2] = f.start()
		}
		old.stop()
		if replicas[i%2] == old {
			replicas[i%2] = f.start()
		}
		longest = max(longest, old.consumerStop().Duration)
	}
	f.awaitHandled(sent)
	replicas[0].stop()
	replicas[1].stop()
	f.wantEachOnceAndInOrder(sent)
	within(t, 1500*time.Millisecond, longest, fmt.Sprintf("the longest consumer's stop, over %d restarts and %d messages", restarts, sent))
}

func onlyABadMessageIsSetAside(t *testing.T, c *cluster) {
	dead, outage := c.createTopic(t), filepath.Join(t.TempDir(), "outage")
	f := newFleet(t, c, "quick", outageVariable+"="+outage, "LASTCALL_KAFKA_CONSUMER_TEST_DEAD_LETTER_TOPIC="+dead)
	r, sent := f.start(), 0
	flow := func() {
		c.send(t, f.topic, sent, sent+4, someKeys)
		sent += 4
		time.Sleep(200 * time.Millisecond)
	}
	flow()
	f.awaitHandled(sent)

	check(os.WriteFile(outage, nil, 0o600))
	for began := time.Now(); time.Since(began) < choose(20*time.Second, time.Minute); {
		flow()
	}
	check(os.Remove(outage))
	f.awaitHandled(sent)

	c.send(t, f.topic, -1, 0, func(int) string { return badKey })
	began := time.Now()
	eventually(t, "a message is set aside", func() bool { flow(); return c.size(t, dead) > 0 })
	within(t, 30*time.Second, time.Since(began), "until the bad message was set aside")
	f.awaitHandled(sent)
	r.stop()
	f.wantEachOnceAndInOrder(sent)
	c.read(t, dead, func(key string, n int) {
		if key != badKey {
			t.Errorf("the good message %d was set aside", n)
		}
	})
}

// Each leads the group in turn. The Java member has its defaults, which offer both ways to rebalance.
func aJavaMemberSharesTheGroup(t *testing.T, c *cluster) {
	for _, rebalance := range []string{"eager", "cooperative"} {
		f := newFleet(t, c, "quick", "LASTCALL_KAFKA_CONSUMER_TEST_REBALANCE="+rebalance)
		args := append(realserver.Java(t.TempDir(), realserver.KafkaClassPath()), must(filepath.Abs("testdata/Member.java")), strings.Join(c.addrs, ","), f.topic)
		sent := 0
		// share sends messages until both kinds of member have handled some.
		share := func() {
			eventually(t, "both members handle messages", func() bool {
				from := len(f.eventsSince(0))
				c.send(t, f.topic, sent, sent+30, ownKey)
				sent += 30
				f.awaitHandled(sent)
				byJava := func(e event) bool { return e.began == 0 }
				events := f.eventsSince(from)
				return slices.ContainsFunc(events, byJava) && slices.ContainsFunc(events, func(e event) bool { return !byJava(e) })
			})
		}
		ours := f.start()
		java := f.run(exec.CommandContext(t.Context(), args[0], args[1:]...))
		share()
		ours.stop()
		ours = f.start()
		share()
		ours.stop()
		check(java.cmd.Process.Kill())
		<-java.exited
		f.wantEachOnceAndInOrder(sent)
	}
}
