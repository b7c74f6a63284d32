//go:build unix

package spring_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

var (
	restarts  = flag.Int("restarts", 2, "how many replicas to replace in each case; 6 is the long form")
	stopFirst = flag.Bool("stop-first", false, "stop a replica before starting its replacement, as on a fixed set of machines")
)

const (
	// staleFor is how long after SIGTERM a caller may still list a replica: Spring Cloud
	// LoadBalancer caches for 35 s, and Nacos gets 3 s to tell it.
	staleFor = 38 * time.Second
	// stopLimit is above the shutdown.timeout of a generated service.
	stopLimit = 90 * time.Second
)

func TestASpringCloudCallerLosesNoCallThroughRestarts(t *testing.T) {
	if *restarts < 1 {
		t.Fatal("-restarts must be at least 1")
	}
	classPath := compileCaller(t)
	if os.Getenv(realserver.Nacos.Variable()) == "" {
		t.Skip("needs a real Nacos in DEVSTACK_NACOS; use: go run ./test/servers run -- go test ...")
	}
	// The service's topic and tables have fixed names, so only stand-ins keep the cases apart.
	for _, name := range []string{"KAFKA", "REDIS", "SQL_DRIVER", "SQL_DSN"} {
		t.Setenv("DEVSTACK_"+name, "")
	}
	binary := buildService(t)
	if *recipe {
		compareWithTheRecipe(t, classPath, binary)
		return
	}

	for name, interval := range map[string]time.Duration{
		"20 calls a second": 50 * time.Millisecond,
		"one call in 3 s":   3 * time.Second,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			restartUnderCalls(t, newService(t, binary), classPath, interval)
		})
	}
}

func restartUnderCalls(t *testing.T, orders service, classPath string, interval time.Duration) {
	replicas := []*replica{orders.start(t), orders.start(t)}
	longest := time.Duration(*restarts+1) * (staleFor + stopLimit)
	caller := startCaller(t, classPath, load{orders.name, interval, int(longest / interval)},
		"--spring.cloud.nacos.discovery.server-addr="+os.Getenv(realserver.Nacos.Variable()))
	// Deferred, so that the failed calls also explain a wait that gives up.
	defer func() {
		if failed, summary := caller.failures(); failed > 0 {
			t.Errorf("%d calls failed:\n%s", failed, summary)
		}
	}()

	var (
		stops      []time.Duration
		lastSignal time.Time
	)
	for i := range *restarts {
		oldest := replicas[i]
		// Stopping a replica that the caller does not use would prove nothing.
		caller.await("a call to "+oldest.addr+" before its stop", oldest.accepted)
		if !*stopFirst {
			replicas = append(replicas, orders.start(t))
		}
		lastSignal = time.Now()
		stops = append(stops, oldest.stop().Round(100*time.Millisecond))
		if *stopFirst {
			replicas = append(replicas, orders.start(t))
		}
	}
	caller.await("the caller's cache to expire", func(c call) bool { return c.began.Sub(lastSignal) > staleFor })
	var firstCalls []time.Duration // They show when the caller refreshed its cache.
	for _, r := range replicas {
		firstCalls = append(firstCalls, caller.elapsed(caller.await("a call to "+r.addr, r.accepted).began))
	}

	lasted := caller.elapsed(time.Now())
	sent := len(caller.finish())
	failed, _ := caller.failures()
	t.Logf("%d calls in %v, %d failed; the stops took %v; the replicas were first called at %v", sent, lasted, failed, stops, firstCalls)
	if due := int(lasted / interval); sent < due*9/10 || sent > due*11/10+2 {
		t.Errorf("%d calls were sent, want about %d", sent, due)
	}
}
