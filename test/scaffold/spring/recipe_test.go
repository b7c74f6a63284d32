//go:build unix

package spring_test

import (
	"crypto/rand"
	"flag"
	"net/http"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

var recipe = flag.Bool("recipe", false, "compare with Spring Boot's usual recipe, under cached and pushed lists; it takes minutes")

// A contender starts a replica, and returns how to know its answers and how to stop it.
type contender func(t *testing.T) (answered func(call) bool, stop func() time.Duration)

func usualRecipe(classPath, name string) contender {
	return func(t *testing.T) (func(call) bool, func() time.Duration) {
		r := &replica{started: time.Now()}
		r.Session = shell.Start(t, spring(t, classPath, "recipe.Recipe", "--spring.application.name="+name, "--server.shutdown=graceful",
			"--server.address=127.0.0.1", "--server.port=0", "--spring.cloud.nacos.discovery.server-addr="+os.Getenv("DEVSTACK_NACOS")))
		r.addr = "127.0.0.1:" + r.Expect(`serving on (\d+)`)
		return r.accepted, func() time.Duration {
			began := time.Now()
			resp, err := http.Post("http://"+r.addr+"/prestop", "", nil)
			shell.Must(t, err)
			if resp.Body.Close(); resp.StatusCode != http.StatusOK {
				t.Fatalf("the preStop hook answered %s", resp.Status)
			}
			r.Signal(syscall.SIGTERM)
			<-r.Done()
			return time.Since(began)
		}
	}
}

// compareWithTheRecipe only reports what the recipe costs. Ours must fail no call.
func compareWithTheRecipe(t *testing.T, classPath, binary string) {
	for callers, cached := range map[string]string{"cached": "true", "pushed": "false"} {
		for _, ours := range []bool{true, false} {
			t.Run(map[bool]string{true: "Lastcall", false: "the recipe"}[ours]+" under a "+callers+" list", func(t *testing.T) {
				t.Parallel()
				name := "recipe-" + rand.Text()
				start := usualRecipe(classPath, name)
				if ours {
					orders := newService(t, binary)
					name, start = orders.name, func(t *testing.T) (func(call) bool, func() time.Duration) {
						r := orders.start(t)
						return r.accepted, r.stop
					}
				}
				var answered []func(call) bool
				var stops []func() time.Duration
				add := func() {
					knows, stop := start(t)
					answered, stops = append(answered, knows), append(stops, stop)
				}
				add()
				add()
				caller := startCaller(t, classPath, load{name, 50 * time.Millisecond, 100_000},
					"--spring.cloud.loadbalancer.cache.enabled="+cached, "--spring.cloud.nacos.discovery.server-addr="+os.Getenv("DEVSTACK_NACOS"))
				var took []time.Duration
				for i := range *restarts {
					first := caller.await("a call to the oldest replica", answered[i])
					add()
					time.Sleep(time.Until(first.began.Add(10 * time.Second))) // as in the benchmark of callers
					took = append(took, stops[i]().Round(100*time.Millisecond))
				}
				caller.await("a call to the newest replica", answered[len(answered)-1])
				sent := len(caller.finish())
				failed, summary := caller.failures()
				if t.Logf("%d of %d calls failed; the stops took %v to %v", failed, sent, slices.Min(took), slices.Max(took)); ours && failed > 0 {
					t.Error(summary)
				}
			})
		}
	}
}
