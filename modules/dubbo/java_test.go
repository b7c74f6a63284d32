//go:build unix

package dubbo_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/modules/internal/apptest"
)

var long = flag.Bool("long", false, "make all the restarts that docs/modules/dubbo.md reports, and not one")

func restarts(all int) int {
	if *long {
		return all
	}
	return 1
}

var kinds = []struct{ name, registry, mode string }{
	{"by interface", "nacos", "interface"}, {"by application", "nacos", "instance"}, {"zookeeper", "zookeeper", "all"},
}

func TestAJavaConsumerLosesNoCallThroughRestarts(t *testing.T) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			w, mode := newWorld(t, kind.registry), "LASTCALL_DUBBO_REGISTER_MODE="+kind.mode
			replicas := []*peer{w.replica("go0", mode), w.replica("go1", mode)}
			consumers := []*peer{w.javaConsumer(50 * time.Millisecond)}
			if *long { // a stop waits its maximum for a rare one
				consumers = append(consumers, w.javaConsumer(3*time.Second))
			}
			for n := 2; n < 2+restarts(15); n++ {
				name := fmt.Sprint("go", n)
				replicas = append(replicas, w.replica(name, mode))
				apptest.Eventually(t, name+"'s first answer", func() bool { return slices.Contains(consumers[0].lines("answer"), name) })
				if err := replicas[n-2].stop(); err != nil {
					t.Errorf("a stop: %v\n%s", err, strings.Join(replicas[n-2].lines(".* ERROR"), "\n"))
				}
			}
			ended := len(consumers[0].lines("answer"))
			apptest.Eventually(t, "further answers", func() bool { return len(consumers[0].lines("answer")) > ended+20 })
			for _, consumer := range consumers {
				consumer.finish()
				t.Log(len(consumer.lines("answer")), "calls were answered, and", len(consumer.lines("failure")), "failed")
			}
		})
	}
}

func TestAJavaProviderAndOursShareTheCallsByWeight(t *testing.T) {
	t.Parallel()
	for _, registry := range []string{"nacos", "zookeeper"} {
		t.Run(registry, func(t *testing.T) {
			w := newWorld(t, registry)
			w.replica("go", "LASTCALL_DUBBO_WEIGHT=300")
			// Its weight would take ten minutes to grow. And on ZooKeeper, a consumer ignores all weights if the first provider states none.
			w.javaProvider("java", "-Dpeer.warmup=1", "-Dpeer.weight=100")
			conn := callerOf(t, registry, w.addr, javaInterface+":"+w.version)
			apptest.Eventually(t, "Java's answer", func() bool { name, _ := call(t.Context(), conn, "Take", ""); return name == "java" })
			ours := map[string]int{}
			for range 1000 {
				ours[must(call(t.Context(), conn, "Take", ""))]++
			}
			consumer := w.javaConsumer(5 * time.Millisecond)
			apptest.Eventually(t, "1,000 answers", func() bool { time.Sleep(100 * time.Millisecond); return len(consumer.lines("answer")) >= 1000 })
			for caller, answers := range map[string]map[string]int{"Java's consumer": consumer.finish(), "our client": ours} {
				share := float64(answers["go"]) / float64(answers["go"]+answers["java"])
				if t.Logf("%s gave ours %.3f", caller, share); share < 0.67 || share > 0.83 {
					t.Errorf("%s got its answers from %v", caller, answers)
				}
			}
		})
	}
}

func TestOurClientRunsNoCallTwiceThroughRestartsOfJavaProviders(t *testing.T) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			w := newWorld(t, kind.registry)
			start := func(n int) *peer { // with two protocols, and the binary one first
				return w.javaProvider(fmt.Sprint("java", n), "-Ddubbo.application.register-mode="+kind.mode, "-Dpeer.group=shop", fmt.Sprint("-Dpeer.binaryPort=", freePort()))
			}
			providers := []*peer{start(0), start(1)}
			conn := callerOf(t, kind.registry, w.addr, "shop/"+javaInterface+":"+w.version)
			apptest.Eventually(t, "an answer", func() bool { _, err := call(t.Context(), conn, "Count", ""); return err == nil })

			var done atomic.Bool
			var callers sync.WaitGroup
			defer callers.Wait()
			defer done.Store(true)
			for _, method := range []string{"Count", "Take"} {
				callers.Go(func() {
					var failures []error
					n := 0
					for ; !done.Load(); time.Sleep(10 * time.Millisecond) {
						n++
						if _, err := call(t.Context(), conn, method, fmt.Sprint(method, n)); err != nil {
							failures = append(failures, err)
						}
					}
					if t.Logf("%s: %d of %d calls failed: %v", method, len(failures), n, failures); method == "Count" && failures != nil {
						t.Errorf("idempotent calls failed: %v", failures)
					}
				})
			}
			for n := 2; n < 2+restarts(10); n++ {
				providers = append(providers, start(n))
				apptest.Eventually(t, "a call at the new provider", func() bool { return providers[n].lines("ran") != nil })
				_ = providers[n-2].stop() // a JVM's status tells of the signal
			}
			done.Store(true)
			callers.Wait()
			runs := map[string]int{}
			for _, p := range providers {
				for _, id := range p.lines("ran") {
					if runs[id]++; runs[id] > 1 && id != "" {
						t.Errorf("%s ran twice", id)
					}
				}
			}
		})
	}
}
