package drill

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersSeeEachChangeOneLagLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &replica{number: 1}, &replica{number: 2}
		v := &view{lag: 10 * time.Second}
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
			if time.Sleep(step.after); !slices.Equal(v.stale(), step.want) {
				t.Fatalf("after a further %s: got %v, want %v", step.after, v.stale(), step.want)
			}
		}
	})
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
	if got := compare([]id{once, twice, counted, lost}, handled); err != nil || *got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := l.countHandled([][]string{{string(once), "completed"}}); err == nil {
		t.Error("a second column that is no count was accepted")
	}
}
