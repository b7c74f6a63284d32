package durable

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/jobs"
	"github.com/lastcall/lastcall/modules/sqldb"
)

var long = flag.Bool("long", false, "restart a job's replicas 20 times, and kill and freeze them 6 times each")

// asReplica makes the test binary a replica, which writes to the file that it names.
const asReplica = "DURABLE_TEST_JOURNAL"

// runReplica has a job that is due every second, and writes a line at each of its ten steps.
func runReplica() {
	journal, err := os.OpenFile(os.Getenv(asReplica), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	fx.New(fx.NopLogger, lifecycle.Module(), sqldb.Module(), with(jobs.Job{Name: "tick", Every: time.Second, Run: func(ctx context.Context) error {
		for step := range 10 {
			if err := ctx.Err(); err != nil {
				return err
			}
			fmt.Fprintln(journal, jobs.Due(ctx).Unix(), os.Getpid(), step)
			time.Sleep(30 * time.Millisecond)
		}
		return nil
	}}), fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "up", Stage: lifecycle.Registry, OnStart: func(context.Context) error { _, err := fmt.Println("up"); return err }})
	})).Run()
}

type entry struct{ due, pid, step int }

// A fleet is three processes on one database.
type fleet struct {
	t        *testing.T
	d        *database
	journal  string
	replicas [3]*exec.Cmd
}

func newFleet(t *testing.T, d *database) *fleet {
	f := &fleet{t: t, d: d, journal: filepath.Join(t.TempDir(), "journal")}
	for i := range f.replicas {
		f.start(i)
	}
	return f
}

func (f *fleet) start(i int) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), asReplica+"="+f.journal, "GORACE=atexit_sleep_ms=0",
		"LASTCALL_SQL_DRIVER="+f.d.driver, "LASTCALL_SQL_DSN="+f.d.dsn, "LASTCALL_JOB_TICK_CLAIM_TIMEOUT=2s")
	out, err := cmd.StdoutPipe()
	apptest.Check(f.t, err)
	apptest.Check(f.t, cmd.Start())
	f.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // it may have ended
	if !bufio.NewScanner(out).Scan() {
		f.t.Fatal("a replica did not start")
	}
	f.replicas[i] = cmd
}

func (f *fleet) entries() (all []entry) {
	data, _ := os.ReadFile(f.journal) // the first run creates it
	for line := range strings.Lines(string(data)) {
		var e entry
		if _, err := fmt.Sscan(line, &e.due, &e.pid, &e.step); err == nil {
			all = append(all, e)
		}
	}
	return all
}

// holder waits for a further run to begin, and returns its replica.
func (f *fleet) holder() (i int) {
	seen := len(f.entries())
	apptest.Eventually(f.t, "a run", func() bool {
		for _, e := range f.entries()[seen:] {
			if i = slices.IndexFunc(f.replicas[:], func(cmd *exec.Cmd) bool { return cmd.Process.Pid == e.pid }); e.step == 0 && i >= 0 {
				return true
			}
		}
		return false
	})
	return i
}
