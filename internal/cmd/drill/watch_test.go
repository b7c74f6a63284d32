package drill

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/modules/devstack"
)

func TestCallersSeeEachChangeOneLagLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &replica{number: 1}, &replica{number: 2}
		v := &view{clock: clock{time.Now()}}
		late := Caller{Lag: 10 * time.Second}
		v.note([]*replica{a}, nil)
		time.Sleep(time.Second)
		v.note([]*replica{a, b}, nil)
		time.Sleep(2 * time.Second)
		v.note([]*replica{b}, nil)
		v.note(nil, errors.New("the registry is down"))
		for _, step := range []struct {
			after time.Duration
			want  []*replica
		}{{8*time.Second - 1, []*replica{a}}, {1, []*replica{a, b}}, {2 * time.Second, []*replica{b}}, {time.Hour, []*replica{b}}} {
			if time.Sleep(step.after); !slices.Equal(v.knownTo(late), step.want) {
				t.Fatalf("after a further %s: got %v, want %v", step.after, v.knownTo(late), step.want)
			}
		}
	})
}

func TestEachCacheExpiresAtItsOwnMoment(t *testing.T) {
	all, _ := roster(Options{File: DefaultFile(), CallerCache: 35 * time.Second}, rand.New(rand.NewPCG(1, 1)))
	refreshes := map[time.Duration]bool{}
	for _, c := range all[2:] {
		at := c.sees(time.Hour)
		if refreshes[at] = true; c.sees(at+c.Cache-1) != at || c.sees(at+c.Cache) != at+35*time.Second {
			t.Errorf("%v does not keep its list for 35 s", c)
		}
	}
	if len(refreshes) != 3 || !all[4].Rare {
		t.Errorf("got %v", all)
	}
}

func TestASeedRepeatsAScheduleThatTriesEveryFault(t *testing.T) {
	faults, err := ParseFaults([]string{" ALL", "kill", "sql:cut"})
	must(t, err)
	outages, err := faults.on([]devstack.Backend{devstack.SQL, devstack.Kafka})
	must(t, err)
	with := func(seed uint64) []round {
		rounds, _ := schedule(Options{Replicas: 3, Faults: faults, FaultTime: time.Second}, outages, rand.New(rand.NewPCG(seed, 0)))
		return rounds
	}
	titles := map[string]bool{}
	for _, r := range with(1) {
		titles[r.String()] = true
	}
	if len(with(1)) != 9 || len(titles) != 9 || !titles[""] || !slices.Equal(with(1), with(1)) || slices.Equal(with(1), with(2)) {
		t.Errorf("got %v, and %v", with(1), with(2))
	}
}

func TestAFaultExplainsOnlyWhatItMustCost(t *testing.T) {
	for _, c := range []struct {
		backend devstack.Backend
		outcome
		want bool
	}{
		{"sql", outcome{due: 15, kind: "status 503"}, true}, {"sql", outcome{due: 5, took: 6, kind: timedOut}, true},
		{"sql", outcome{due: 31, kind: "status 503"}, false}, {"sql", outcome{due: 15, kind: "status 404"}, false},
		{"sql", outcome{due: 15, kind: dropped}, false}, {"sql", outcome{due: 15, kind: refused, stopping: true, replica: 1}, false},
		{"nacos", outcome{due: 15, kind: refused, replica: 1}, true}, {"nacos", outcome{due: 15, kind: refused, replica: 2}, false},
		{"nacos", outcome{due: 15, kind: timedOut}, true}, {"nacos", outcome{due: 15, kind: dropped, stopping: true}, false},
		{"", outcome{due: 15, kind: dropped, replica: 1}, true}, {"", outcome{due: 15, kind: dropped, replica: 2}, false},
	} {
		if got := (Fault{Backend: c.backend, Replica: 1, Start: 10, Duration: 10, Recovery: 10}).explains(c.outcome); got != c.want {
			t.Errorf("%q explains %+v: %t", c.backend, c.outcome, got)
		}
	}
	if (Fault{Backend: "nacos", Mode: "slow", Replica: 1, Duration: 20}).explains(outcome{due: 15, kind: refused, replica: 1}) ||
		(Fault{Replica: 1, Recovery: time.Minute}).explains(outcome{due: 2 * time.Second, kind: "status 500", replica: 2}) {
		t.Error("a slow registry excuses a short wait, or a kill the errors of another replica")
	}
}

func TestTheLoadKeepsItsScheduleWhenSendingIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second-1)
		defer cancel()
		began, sent := time.Now(), 0
		pace(ctx, 100, func(n int, due time.Time) {
			if sent++; n == 100 {
				time.Sleep(3 * time.Second)
			}
			if got, want := due.Sub(began).Round(time.Microsecond), time.Duration(n)*10*time.Millisecond; got != want {
				t.Fatalf("call %d was due after %s, want %s", n, got, want)
			}
		})
		if sent != 1000 {
			t.Errorf("made %d calls, want 1000", sent)
		}
	})
}

// watch follows two partitions: an idle one, and one whose position is a function of time.
func watch(t *testing.T, at func(time.Duration) position) *offsets {
	began := time.Now()
	o := newOffsets(func() (map[partition]position, error) {
		return map[partition]position{{"t", 0}: {5, 5}, {"t", 1}: at(time.Since(began))}, nil
	}, new(atomic.Bool))
	go o.follow(t.Context())
	return o
}

func TestAPauseIsTheTimeWithMessagesWaitingAndNoCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := watch(t, func(d time.Duration) position {
			switch {
			case d < time.Minute:
				return position{}
			case d < time.Minute+4*time.Second:
				return position{0, 9}
			case d < time.Minute+5*time.Second:
				return position{3, 9}
			}
			return position{9, 9}
		})
		time.Sleep(2 * time.Minute)
		if steady, restarting := o.pauses(); steady != (Pause{"t/1", 4 * time.Second}) || restarting != (Pause{}) {
			t.Errorf("got %v and %v", steady, restarting)
		}
	})
}

func TestCatchingUpWaitsForASlowPartitionAndNotAStuckOne(t *testing.T) {
	for last, want := range map[int64]bool{60: true, 59: false} {
		synctest.Test(t, func(t *testing.T) {
			o := watch(t, func(d time.Duration) position {
				return position{min(int64(d/time.Second), last), 60 + int64(d/time.Second)}
			})
			if got := o.catchUp(t.Context(), 5*time.Second); got != want {
				t.Errorf("with commits up to %d of 60: got %t", last, got)
			}
		})
	}
}

func TestARestartDoesNotWaitForABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := watch(t, func(d time.Duration) position { return position{int64(d / (3 * time.Second)), 1e6} })
		began := time.Now()
		if ok := o.resume(t.Context(), time.Minute); !ok || time.Since(began).Round(time.Second) != 3*time.Second {
			t.Errorf("got %t after %s, want true at the first commit", ok, time.Since(began))
		}
	})
}

func TestHandledRowsAreCountedByID(t *testing.T) {
	l := newLedger()
	once, twice, counted, lost := l.next(), l.next(), l.next(), l.next()
	handled, err := l.countHandled([][]string{{"order-" + string(once)}, {string(twice)}, {string(twice)}, {string(counted), "3"}, {string(lost), "0"}, {"tea", "x"}})
	want := Work{Checked: 4, Lost: 1, Duplicated: 2, FirstLost: string(lost)}
	if got := (&drill{record: record{handled: handled}}).compare([]id{once, twice, counted, lost}); err != nil || *got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := l.countHandled([][]string{{string(once), "completed"}}); err == nil {
		t.Error("a second column that is no count was accepted")
	}
}
