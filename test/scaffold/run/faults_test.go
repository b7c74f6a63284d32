//go:build unix

package run_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/internal/cmd/drill"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

var (
	soak     = flag.Int("soak", 0, "restarts for each drill under faults, which are then of all kinds and on three brokers")
	soakRuns = flag.Int("soak-runs", 1, "how many such drills run side by side")
	soakDir  = flag.String("soak-dir", "", "a directory to keep their pages, results and logs in")
)

// Each drill has a database and topics of its own, on servers that they share.
func TestTheSampleLosesNothingUnderFaultsOnRealServers(t *testing.T) {
	realserver.Require(t, realserver.Kafka, realserver.Postgres)
	t.Parallel()
	brokers, args := os.Getenv("DEVSTACK_KAFKA"), "--faults sql:cut,kafka:freeze,nacos:cut --fault-time 2s --replicas 2 --steady 1s"
	if *soak > 0 {
		var addrs []string
		for _, broker := range realserver.KafkaCluster(t) {
			addrs = append(addrs, broker.Addr())
		}
		brokers, args = strings.Join(addrs, ","), fmt.Sprint("--faults all --fault-time 2s --long-lived --replicas 2 --request-rate 40 --message-rate 10 --restarts ", *soak)
	}
	var drills sync.WaitGroup
	defer drills.Wait()
	for n := range *soakRuns {
		dir, name := shell.NewService(t, "--callers", "push"), fmt.Sprint("faults", os.Getpid(), "x", n)
		for _, file := range []string{"internal/orders/events.go", "lastcall.yaml", "drill.yaml"} {
			shell.Write(t, dir, file, strings.NewReplacer("orders.placed", name, `group: "orders"`, "group: "+name).Replace(shell.Read(t, dir, file)))
		}
		shell.ReplaceIn(t, dir, "drill.yaml", "  requests:\n", "  requests:\n    - {path: '/orders/${id}', status: 404}\n") // this asks Redis
		cmd := shell.WithEnv(drillCommand(dir, args), "DEVSTACK_SQL_DRIVER=postgres", "DEVSTACK_KAFKA="+brokers,
			"DEVSTACK_NACOS="+os.Getenv("DEVSTACK_NACOS"), "DEVSTACK_REDIS="+os.Getenv("DEVSTACK_REDIS"))
		if *soakDir != "" {
			cmd.Args = append(cmd.Args, "--html", filepath.Join(*soakDir, name+".html"), "--logs", filepath.Join(*soakDir, name))
		}
		drills.Go(func() {
			t.Run(name, func(t *testing.T) {
				r, _ := drillResult(t, cmd, 0)
				if r.Requests.Explained == 0 || r.Messages.Ordered != r.Messages.Sent || len(r.Faults) < 6 {
					t.Error("the faults have not been felt, or the order has not been checked")
				}
			})
		})
	}
}

// The planted service answers from a connection that it never replaces.
func TestDrillCatchesAServiceThatNeverReconnects(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--blank", "--with", "http,redis")
	shell.Write(t, dir, "planted.go", shell.Read(t, "testdata/planted.go"))
	shell.ReplaceIn(t, dir, "main.go", "lifecycle.Module(),", "lifecycle.Module(), planted,")
	shell.Write(t, dir, "drill.yaml", "version: 1\nhttp:\n  requests:\n    - path: /ping\n")
	cmd := drillCommand(dir, "--replicas 1 --steady 500ms --faults redis:cut --fault-time 500ms --timeout 10s")
	if r, kinds := drillResult(t, shell.WithEnv(cmd, "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_QUIET=500ms"), 1); !slices.Contains(kinds, "no_recovery") || r.Requests.Explained == 0 {
		t.Errorf("found %v", kinds)
	}
}

func TestDrillCatchesAMigrationThatBreaksTheOldVersion(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--callers", "push")
	shell.Succeed(t, shell.Command(dir, "sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm first"))
	shell.Write(t, dir, "internal/migrations/00002_amount.sql", "-- +goose Up\nALTER TABLE orders RENAME COLUMN quantity TO amount;\n")
	shell.ReplaceIn(t, dir, "internal/orders/http.go", "item, quantity, status", "item, amount, status")
	r, kinds := drillResult(t, drillCommand(dir, "--from HEAD --replicas 1 --steady 1s --message-rate 0"), 1)
	if !slices.Contains(kinds, "unrelated_failure") || r.Requests.Steady.Count == 0 || r.Stops[0].Revision != "HEAD" || r.Stops[1].Revision != "" || r.Stops[1].Final {
		t.Errorf("found %v", kinds)
	}
}

func TestDrillRunsOrIsToldOfTheServicesThatItCalls(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := twoServices(t)
	shell.Write(t, root, "shop/drill.yaml", "version: 1\nhttp:\n  requests:\n    - {method: POST, path: /checkout}\n")
	billing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer billing.Close()
	for _, args := range []string{"--beside " + filepath.Join(root, "billing"), "--client billing=" + billing.Listener.Addr().String()} {
		cmd := drillCommand(filepath.Join(root, "shop"), "--replicas 1 --steady 500ms "+args)
		if r, _ := drillResult(t, shell.WithEnv(cmd, "LASTCALL_SHUTDOWN_WAIT_MAX=3s"), 0); r.Requests.Sent == 0 {
			t.Error("nothing was sent")
		}
	}
}

// The wait suits callers that follow the push, and is too short for the others.
func TestDrillCatchesAWaitThatOnlyCachesOutlast(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	cmd := shell.Command(shell.NewService(t, "--with", "nacos"), shell.Scaffold, "drill", "--replicas=1", "--steady=500ms", "--seed=1")
	r, kinds := drillResult(t, shell.WithEnv(cmd, "LASTCALL_SHUTDOWN_WAIT_MAX=3s"), 1)
	if i := slices.Index(kinds, "short_wait"); i < 0 || !strings.Contains(r.Findings[i].Cure, "shutdown.wait.max to 38s") ||
		!slices.ContainsFunc(r.Callers, func(c drill.Caller) bool { return c.Rare }) {
		t.Errorf("found %v", kinds)
	}
}
