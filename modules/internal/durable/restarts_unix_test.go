//go:build unix

package durable

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func rounds(short, whenLong int) int {
	if *long {
		return whenLong
	}
	return short
}

// These two are not parallel with the others, whose load could make a run outlast its second.
func TestAJobRunsOnceForEachDueTimeThroughGracefulRestarts(t *testing.T) {
	tier.Long(t)
	inEachFleet(t, func(t *testing.T, f *fleet) {
		random := rand.New(rand.NewPCG(1, 2))
		for range rounds(3, 20) {
			i := f.holder()
			time.Sleep(time.Duration(random.IntN(1100)) * time.Millisecond) // in its run, between runs, or as the next falls due
			apptest.Check(t, f.replicas[i].Process.Signal(syscall.SIGTERM))
			apptest.Check(t, f.replicas[i].Wait())
			f.start(i)
		}
		f.holder()
		all := f.entries()
		for n, e := range all {
			if want := (entry{all[0].due + n/10, all[n-n%10].pid, n % 10}); e != want {
				t.Fatalf("line %d is %+v, want %+v", n, e, want)
			}
		}
		t.Logf("%d due times", len(all)/10)
	})
}

func TestAJobNeverRunsInTwoPlacesThroughKillsAndFreezes(t *testing.T) {
	tier.Long(t)
	inEachFleet(t, func(t *testing.T, f *fleet) {
		for range rounds(1, 6) {
			i := f.holder()
			apptest.Check(t, f.replicas[i].Process.Kill())
			f.start(i)

			frozen := f.replicas[f.holder()].Process
			apptest.Check(t, frozen.Signal(syscall.SIGSTOP))
			f.holder() // another has taken over, and is in its run
			apptest.Check(t, frozen.Signal(syscall.SIGCONT))
		}
		f.holder()
		all := f.entries()
		for n, e := range all[1:] {
			if last := all[n]; e.due < last.due || e.due == last.due && (e.pid != last.pid || e.step != last.step+1) {
				t.Fatalf("line %d is %+v, after %+v", n+1, e, last)
			}
		}
	})
}

func inEachFleet(t *testing.T, test func(*testing.T, *fleet)) {
	var all sync.WaitGroup
	for driver, create := range databases(t) {
		all.Go(func() { t.Run(driver, func(t *testing.T) { test(t, newFleet(t, create(t))) }) })
	}
	all.Wait()
}
