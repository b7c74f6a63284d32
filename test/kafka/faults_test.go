//go:build linux

package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

// Each fault meets one replica that goes on serving, and one that is told to stop a second later.
// Both produce and consume. The short form faults only the group's coordinator.
func faultsLoseNothing(t *testing.T, c *cluster) {
	const numbersEach = 100_000_000
	f := newFleet(t, c, "busy", "TEST_SERVICE_RATE="+choose("100", "1000"))
	var replicas []*replica
	start := func() *replica {
		replicas = append(replicas, f.start(fmt.Sprint(firstVariable, "=", len(replicas)*numbersEach)))
		return replicas[len(replicas)-1]
	}
	restart := func(s *realserver.Server) error { return s.Restart(t.Context()) }
	serving := start()
	for _, fault := range []struct {
		name       string
		begin, end func(*realserver.Server) error
	}{
		{"restarted", func(s *realserver.Server) error { return s.Stop(t.Context()) }, restart},
		{"killed", (*realserver.Server).Kill, restart},
		{"frozen", (*realserver.Server).Freeze, (*realserver.Server).Thaw},
	} {
		for _, index := range choose([]int{c.coordinatorOf(t, f.topic)}, []int{0, 1, 2}) {
			what := fmt.Sprintf("broker %d %s", index+1, fault.name)
			if c.coordinatorOf(t, f.topic) == index {
				what += " (the coordinator)"
			}
			stopping := start()
			eventually(t, "the new replica has partitions", stopping.hasPartitions)
			f.awaitFlow()

			begun, stopped := make(chan error, 1), make(chan struct{})
			go func() { begun <- fault.begin(c.brokers[index]) }()
			go func() {
				defer close(stopped)
				time.Sleep(time.Second)
				stopping.signal()
			}()
			eventually(t, "the leaders have moved", func() bool {
				return c.holdsForAll(t, (index+1)%3, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader > 0 && int(p.Leader) != index+1 })
			})
			moved := time.Now()
			<-stopped
			f.awaitFlow()
			within(t, 10*time.Second, time.Since(moved), what+": from the leaders' move until every partition flowed")
			stopping.wantCleanExit()
			check(<-begun)
			check(fault.end(c.brokers[index]))
			c.awaitHealth(t)
		}
	}
	serving.stop()

	next, stored := map[string]int{}, make([]int, len(replicas))
	c.read(t, f.topic, func(key string, n int) {
		if due, seen := next[key]; seen && n != due || !seen && n%numbersEach >= busyKeys {
			t.Fatalf("key %s: message %d is stored where %d is due", key, n, due)
		}
		next[key] = n + busyKeys
		stored[n/numbersEach]++
	})
	total := 0
	for i, r := range replicas {
		if total += stored[i]; stored[i] != r.accepted {
			t.Errorf("replica %d accepted %d messages, and %d are stored", i, r.accepted, stored[i])
		}
	}
	last := f.start(roleVariable + "=quick")
	f.awaitHandled(total)
	last.stop()
	_, repeats := f.count()
	t.Logf("%d messages were accepted, each stored once, and handled with %d repeats", total, repeats)
}

// awaitFlow returns once every partition has had a message handled.
func (f *fleet) awaitFlow() {
	f.t.Helper()
	since, from, flowing := time.Now().UnixNano(), len(f.eventsSince(0)), map[int32]bool{}
	eventually(f.t, "every partition flows", func() bool {
		for _, e := range f.eventsSince(from) {
			if from++; e.began > since {
				flowing[e.partition] = true
			}
		}
		return len(flowing) == partitions
	})
}
