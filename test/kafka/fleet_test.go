//go:build linux

package kafka_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// A fleet is the processes of one group, and what they have handled.
type fleet struct {
	t     *testing.T
	topic string // the group's name too
	env   []string

	mu      sync.Mutex
	events  []event
	handled map[int]int // how often, by number
}

// An event is a handler's success.
type event struct {
	number       int
	key          string
	partition    int32
	began, ended int64 // in Unix nanoseconds
}

func newFleet(t *testing.T, c *cluster, role string, env ...string) *fleet {
	topic := c.createTopic(t)
	return &fleet{t: t, topic: topic, handled: map[int]int{}, env: append(env, roleVariable+"="+role, "LASTCALL_KAFKA_BROKERS="+strings.Join(c.addrs, ","),
		"LASTCALL_KAFKA_CONSUMER_TEST_TOPICS="+topic, "LASTCALL_KAFKA_CONSUMER_TEST_GROUP="+topic)}
}

type replica struct {
	*fleet
	cmd      *exec.Cmd
	exited   chan struct{} // then accepted and err are set
	accepted int
	err      error
}

// start returns once the service has started.
func (f *fleet) start(env ...string) *replica {
	f.t.Helper()
	r := f.run(exec.CommandContext(f.t.Context(), must(os.Executable())), append(env, "LASTCALL_SHUTDOWN_REPORT=report.json")...)
	eventually(f.t, "the service starts", func() bool { return strings.Contains(r.log(), "INFO started") })
	return r
}

func (f *fleet) run(cmd *exec.Cmd, env ...string) *replica {
	r := &replica{fleet: f, cmd: cmd, exited: make(chan struct{})}
	cmd.Dir, cmd.Env = f.t.TempDir(), slices.Concat(os.Environ(), f.env, env)
	log := must(os.Create(filepath.Join(cmd.Dir, "log")))
	defer log.Close()
	cmd.Stderr = log
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	go func() {
		defer close(r.exited)
		for lines.Scan() {
			r.note(lines.Text())
		}
		r.err = cmd.Wait()
	}()
	f.t.Cleanup(func() {
		<-r.exited
		if text := r.log(); f.t.Failed() {
			f.t.Logf("the log of process %d ends:\n%s", cmd.Process.Pid, text[max(0, len(text)-3000):])
		}
	})
	return r
}

func (r *replica) note(line string) {
	if _, err := fmt.Sscanf(line, "accepted %d", &r.accepted); err == nil {
		return
	}
	var e event
	must(fmt.Sscanf(line, "handled %d %s %d %d %d", &e.number, &e.key, &e.partition, &e.began, &e.ended))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
	r.handled[e.number]++
}

func (r *replica) log() string { return string(must(os.ReadFile(filepath.Join(r.cmd.Dir, "log")))) }

func (r *replica) hasPartitions() bool { return strings.Contains(r.log(), `partitions="map[`) }

func (r *replica) signal() { check(r.cmd.Process.Signal(syscall.SIGTERM)) }

func (r *replica) stop() {
	r.t.Helper()
	r.signal()
	r.wantCleanExit()
}

func (r *replica) wantCleanExit() {
	r.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(patience):
		r.t.Fatal("the process does not end")
	}
	if r.err != nil {
		r.t.Errorf("process %d ended with %v", r.cmd.Process.Pid, r.err)
	}
}

// consumerStop is the consumer's part of a stopped replica's report.
func (r *replica) consumerStop() lifecycle.StepReport {
	var report lifecycle.Report
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(r.cmd.Dir, "report.json"))), &report))
	step, _ := report.Step("kafka.consumer.test")
	return step
}

// count is how many messages were handled, and how many calls were repeats.
func (f *fleet) count() (distinct, repeats int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.handled), len(f.events) - len(f.handled)
}

func (f *fleet) awaitHandled(count int) {
	f.t.Helper()
	eventually(f.t, fmt.Sprint(count, " messages are handled"), func() bool {
		distinct, _ := f.count()
		return distinct >= count
	})
}

func (f *fleet) eventsSince(index int) []event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.events[index:len(f.events):len(f.events)]
}

// wantEachOnceAndInOrder also wants each of a key's messages ended before the next began.
func (f *fleet) wantEachOnceAndInOrder(count int) {
	f.t.Helper()
	if distinct, repeats := f.count(); distinct != count || repeats != 0 {
		f.t.Errorf("of %d messages, %d were handled, with %d repeats", count, distinct, repeats)
	}
	last := map[string]event{}
	for _, e := range slices.SortedFunc(slices.Values(f.eventsSince(0)), func(a, b event) int { return a.number - b.number }) {
		if before := last[e.key]; e.began < before.ended {
			f.t.Fatalf("key %s: message %d began before %d had ended", e.key, e.number, before.number)
		}
		last[e.key] = e
	}
}

const patience = 3 * time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// within logs a time. Only the long form judges it, since that is run on a quiet machine.
func within(t *testing.T, limit, took time.Duration, what string) {
	t.Helper()
	t.Logf("%s: %s", what, took.Round(time.Millisecond))
	if *long && took > limit {
		t.Errorf("that is more than %s", limit)
	}
}
