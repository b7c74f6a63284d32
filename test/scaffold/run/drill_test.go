//go:build unix

package run_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/cmd/drill"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

func drillCommand(dir, args string) *exec.Cmd {
	return shell.Command(dir, shell.Scaffold, append([]string{"drill", "--quick"}, strings.Fields(args)...)...)
}

// drillResult runs a drill that is to end with that status, and reads its JSON.
func drillResult(t *testing.T, cmd *exec.Cmd, status int) (result drill.Result, kinds []string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Args = append(cmd.Args, "--json")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want exit status %d:\n%s%s", cmd, err, status, &stderr, &stdout)
	}
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil {
		t.Fatalf("%s: %v:\n%s%s", cmd, err, &stderr, &stdout)
	}
	t.Logf("%s:\n%s", cmd, &stdout)
	for _, f := range result.Findings {
		kinds = append(kinds, f.Kind)
	}
	return result, kinds
}

// This drill runs on the servers that DEVSTACK_* names, if it names any.
func TestDrillPassesTheSample(t *testing.T) {
	t.Parallel()
	dir := shell.NewService(t, "--db", cmp.Or(os.Getenv("DEVSTACK_SQL_DRIVER"), "postgres"))
	cmd := shell.WithEnv(drillCommand(dir, "--steady 1s"), "LASTCALL_SHUTDOWN_WAIT_MIN=3s")
	for _, v := range os.Environ() {
		if strings.HasPrefix(v, "DEVSTACK_") {
			shell.WithEnv(cmd, v)
		}
	}
	r, _ := drillResult(t, cmd, 0)
	if !r.Passed || r.Registry != "nacos" || r.Restarts != 3 || len(r.Stops) != 6 || len(r.Never) != 2 {
		t.Fatal("it is not the drill that was asked for")
	}
	if q := r.Requests; q.Sent < 200 || *q.Work != (drill.Work{Checked: q.Sent}) || q.Steady.Count == 0 || q.Restarting.Count == 0 {
		t.Error("not every request was timed, and found handled once")
	}
	if m := r.Messages; m.Sent < 200 || *m.Work != (drill.Work{Checked: m.Sent}) || m.Ordered != m.Sent || m.Restarting.Duration == 0 {
		t.Error("not every message was watched, and found handled once")
	}
	for _, stop := range r.Stops {
		if stop.SlowestStep == "" || stop.Duration < stop.SlowestDuration {
			t.Errorf("the stop of replica %d is not described", stop.Replica)
		}
	}
}

func TestDrillCatchesAShortWaitAndItsCureWorks(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "nacos")
	const args = "--replicas 1 --steady 500ms --caller-lag 2s"
	out := shell.Start(t, shell.WithEnv(drillCommand(dir, args), "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s")).Exit(1)
	shell.Match(t, out, `(?m)^  requests .*refused: \d+`, "Callers keep an address for 2s", "Not tried: rare callers; callers with caches of up to 35s.*handled query", "claimed to be clean")
	cure := regexp.MustCompile(`Set shutdown.wait.min to (\w+)`).FindStringSubmatch(out)
	if cure == nil {
		t.Fatalf("found no cure in:\n%s", out)
	}
	out = shell.Succeed(t, shell.WithEnv(drillCommand(dir, args), "LASTCALL_SHUTDOWN_WAIT_MIN="+cure[1]))
	shell.Match(t, out, "Passed", `(?m)^  1 +restart 1 +\S+ +wait \S+ +exit status 0`)
}

func TestDrillShowsThatAKillCostsRequestsAndNoMessage(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	cmd := drillCommand(shell.NewService(t), "--signal kill --replicas 2 --restarts 1 --steady 1s")
	r, kinds := drillResult(t, shell.WithEnv(cmd, "LASTCALL_KAFKA_CONSUMER_ORDERS_SESSION_TIMEOUT=6s"), 1)
	if !slices.Contains(kinds, "hard_stop") || r.Requests.Failures["refused"] == 0 || r.Stops[0].Exit != "signal: killed" {
		t.Error("the kill is not blamed for failed requests")
	}
	if r.Messages.Work.Checked != r.Messages.Sent || r.Messages.Work.Lost+r.Requests.Work.Lost > 0 || slices.Contains(kinds, "never") {
		t.Error("accepted work was lost, or half written")
	}
	if r.Messages.Restarting.Duration <= r.Messages.Steady.Duration {
		t.Error("the wait for the killed member does not show as a pause")
	}
}

func TestDrillCatchesAnEarlyAcknowledgementAndItsDisorder(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t)
	const file = "internal/orders/events.go"
	shell.Write(t, dir, file, strings.Replace(shell.Read(t, dir, file), "return s.complete(ctx, o, msg)", "time.AfterFunc(time.Duration(msg.Offset%2)*time.Second/4, func() { s.complete(context.WithoutCancel(ctx), o, msg) })\n\treturn nil", 1))

	r, kinds := drillResult(t, shell.WithEnv(drillCommand(dir, "--replicas 1 --restarts 2 --steady 5s --request-rate 0"), "LASTCALL_APP_WORK_TIME=3s", "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s"), 1)
	// The offsets, and the service's own reports, say that all is well.
	if !slices.Equal(kinds, []string{"early_acknowledgement", "out_of_order"}) || r.Messages.Uncommitted != 0 || r.Messages.Work.Lost == 0 {
		t.Errorf("found %v", kinds)
	}
}

func TestDrillLeavesNoProcessWhenInterrupted(t *testing.T) {
	t.Parallel()
	dir, tmp := t.TempDir(), t.TempDir()
	// It never listens, ignores SIGTERM, and has a child.
	shell.Write(t, dir, "server", "trap '' TERM INT\nsleep 600 &\necho $$ $! > pids.tmp\nmv pids.tmp pids\nwait\n")
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		shell.Must(t, os.RemoveAll(filepath.Join(dir, "pids")))
		s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, "drill", "--command", "sh server"), "TMPDIR="+tmp))
		s.Until("the server", func() bool {
			_, err := os.Stat(filepath.Join(dir, "pids"))
			return err == nil
		})
		s.Signal(sig)
		shell.Match(t, s.Exit(1), "interrupted")
		for _, pid := range strings.Fields(shell.Read(t, dir, "pids")) {
			shell.Eventually(t, "process "+pid+" to end", func() bool { return gone(pid) })
		}
		if left := shell.Tree(t, tmp); len(left) > 0 {
			t.Errorf("%v left %v", sig, left)
		}
	}
}

func TestDrillRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell.Write(t, dir, "kafka.yaml", "version: 1\nkafka:\n  messages:\n    - topic: t\n")
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"--replicas 0", 2, "--replicas is from 1"},
		{"--restarts 0", 2, "--restarts is from 1"},
		{"--signal hup", 2, "choose from term, kill"},
		{"--caller-lag 5", 2, "missing unit"},
		{"--request-rate NaN", 2, "or 0 for none"},
		{"--faults kafka:burn", 2, `unknown item "kafka:burn"`},
		{"--command true --faults all", 2, "its faults are together and kill"},
		{"--callers java", 2, "spring-cloud"},
		{"--html missing/drill.html", 2, "no directory to write"},
		{"--client billing", 2, "want NAME=HOST:PORT"},
		{"--file kafka.yaml --from main", 1, "--from main: git rev-parse"},
		{"--command=", 2, "--command is empty"},
		{"", 1, `drill.yaml: no such file(?s:.*)version: 1`},
		{"--command true --file missing.yaml", 1, "missing.yaml: no such file"},
		{"--command true --file kafka.yaml", 1, "--command starts no servers"},
		{"--command true --request-rate 0", 1, "no load to send"},
		{"--command ./missing", 1, `replica 1 ended by itself(?s:.*)\./missing`},
		{"--file kafka.yaml", 1, "not in a Go module"},
		{"--file kafka.yaml --message-rate 7 --dry-run", 0, `7 messages a second:\s+to t`},
		{"--junit j.xml --html p.html", 1, "drill.yaml: no such file"},
	} {
		shell.Match(t, shell.Start(t, drillCommand(dir, c.args)).Exit(c.status), c.want)
	}
	shell.Match(t, shell.Read(t, dir, "j.xml")+shell.Read(t, dir, "p.html"), `errors="1"`, "could not be carried out")
}

func TestDrillCoversGRPCTheClientAndJobs(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	r, _ := drillResult(t, shell.WithEnv(drillCommand(shell.NewService(t, "--with", "grpc,client,jobs,sql"), "--replicas 2 --steady 3s"), "LASTCALL_SHUTDOWN_WAIT_MIN=3s", "LASTCALL_SHUTDOWN_WAIT_MAX=8s"), 0)
	if q := r.Requests; float64(q.Sent) < 60*r.Duration.Seconds() || q.Work != nil {
		t.Error("it did not send both the 50 requests and the 20 calls a second")
	}
}

func TestDrillFindsReplicasInZooKeeperAndCatchesAShortWaitOverGRPC(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "grpc,zookeeper")
	shell.Match(t, shell.Start(t, shell.Command(dir, shell.Scaffold, "dev")).Exit(1), "no embedded zookeeper", "DEVSTACK_ZOOKEEPER=")
	server := "DEVSTACK_ZOOKEEPER=" + os.Getenv("DEVSTACK_ZOOKEEPER")
	if os.Getenv("DEVSTACK_ZOOKEEPER") == "" {
		t.Skip("the rest needs a real ZooKeeper; use: go run ./test/servers run -- go test ...")
	}
	const args = "--replicas 1 --steady 500ms"
	if r, _ := drillResult(t, shell.WithEnv(drillCommand(dir, args), server), 0); r.Registry != "zookeeper" || r.Requests.Sent == 0 {
		t.Error("it is not the drill that was asked for")
	}
	if _, kinds := drillResult(t, shell.WithEnv(drillCommand(dir, args), server, "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s"), 1); !slices.Contains(kinds, "short_wait") {
		t.Errorf("found %v", kinds)
	}
	shell.Write(t, dir, "drill.yaml", strings.Replace(shell.Read(t, dir, "drill.yaml"), `"text"`, `"test"`, 1))
	shell.Match(t, shell.Start(t, shell.WithEnv(drillCommand(dir, args), server)).Exit(1), `item 1, in the drill file: body is no example.v1.Text.*"test"`)
}
