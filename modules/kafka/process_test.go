//go:build unix

package kafka_test

import (
	"bufio"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

// startProcess runs the service, and notes its messages in l. wait returns how it ended.
func startProcess(t *testing.T, b *broker, l *ledger) (process *os.Process, wait func() error) {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = append(os.Environ(), serviceVariable+"="+b.addrs+" "+b.topic+" "+b.group)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines.Scan() {
			l.note(must(strconv.Atoi(lines.Text())))
		}
		err = cmd.Wait()
	}()
	t.Cleanup(func() { <-done })
	return cmd.Process, func() error {
		await(t, "the process to end", done)
		return err
	}
}

// midBatch returns once the process has finished messages past one that it holds.
func midBatch(t *testing.T, total int) (b *broker, l *ledger, process *os.Process, wait func() error) {
	b, l = anyBroker(t, 1), newLedger(t)
	b.produce(0, total, 37)
	process, wait = startProcess(t, b, l)
	l.await(heldInProcess + 50)
	return b, l, process, wait
}

func TestSIGTERMWithABacklogLeavesNoGapAndNoDuplicate(t *testing.T) {
	t.Parallel()
	const total = 1000
	b, l, process, wait := midBatch(t, total)
	check(process.Signal(syscall.SIGTERM))
	if err := wait(); err != nil || l.count() == total {
		t.Fatalf("the process handled %d of %d messages, and ended with: %v", l.count(), total, err)
	}

	successor := b.consume(l.record(succeed), onPool())
	l.await(total)
	haltCleanly(t, successor)
	l.wantEachOnce(0, total)
}

func TestAKillInMidBatchLosesNothingAndRepeatsOnlyTheUncommitted(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const total = 1000
	b, l, process, wait := midBatch(t, total)
	apptest.Eventually(t, "the periodic commit", func() bool { return b.committed() == heldInProcess })
	check(process.Kill())
	_ = wait() // it was killed

	successor := b.consume(l.record(succeed), onPool())
	l.await(total)
	haltCleanly(t, successor)
	for n := range heldInProcess + 1 {
		if times := l.snapshot()[n]; times != 1 {
			t.Errorf("message %d was committed or unfinished, and was handled %d times", n, times)
		}
	}
}
