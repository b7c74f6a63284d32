package callers

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"
)

// auto is the rule of a generated service that is withdrawn at that time.
func auto(withdrawn time.Duration) Rule {
	return Rule{Min: 2 * time.Second, Quiet: time.Second, Max: 38 * time.Second, ByRhythm: true, Withdrawn: withdrawn, Unlisted: withdrawn}
}

func nth(n int) ID {
	return ID{Addr: netip.AddrFrom4([4]byte{127, byte(n >> 16), byte(n >> 8), byte(n)}), Client: strings.Repeat("x", 1000)}
}

func TestAFullTableStaysBoundedAndHoldsTheWait(t *testing.T) {
	var table Table
	for n := range 100_000 {
		id := nth(n)
		id.FailsOver = true // so that none of those in the table holds the wait
		table.Note(id, time.Duration(n)*time.Millisecond)
	}
	verdicts := table.Judge(auto(100*time.Second), 105*time.Second)
	if len(verdicts) != Capacity+1 || len(verdicts[1].ID.Client) != maxClient {
		t.Fatalf("%d callers are remembered, with names of %d bytes", len(verdicts), len(verdicts[1].ID.Client))
	}
	if v := verdicts[0]; v.State != Uncounted || v.Until != 138*time.Second || verdicts[1].State != Left {
		t.Errorf("got %+v, then %v", v, verdicts[1].State)
	}
}

func TestASilentCallerIsRememberedForFifteenMinutesAndThenMakesRoom(t *testing.T) {
	var table Table
	for n := range Capacity + 1 {
		table.Note(nth(n), 0)
	}
	if n := len(table.Judge(auto(15*time.Minute), 15*time.Minute)); n != Capacity+1 {
		t.Errorf("after 15 minutes, %d callers are remembered", n)
	}
	table.Note(ID{Client: "new"}, 16*time.Minute)
	if v := table.Judge(auto(16*time.Minute), 16*time.Minute); len(v) != 1 || v[0].ID.Client != "new" {
		t.Errorf("after 16 minutes, %d callers are remembered", len(v))
	}
}

func TestAnOldPauseIsForgotten(t *testing.T) {
	for age, want := range map[time.Duration]State{14 * time.Minute: Pausing, 31 * time.Minute: Left} {
		var table Table
		table.Note(ID{}, 0)
		for at := time.Minute; at <= time.Minute+age; at += 50 * time.Millisecond {
			table.Note(ID{}, at)
		}
		if got := table.Judge(auto(time.Minute+age), time.Minute+age+5*time.Second)[0].State; got != want {
			t.Errorf("%s after a pause of a minute: got the state %d, want %d", age, got, want)
		}
	}
}

// One in a million cannot be seen in a quick test, so this one holds the
// formula's chance against a count at a rate that can be: 1 in 100.
func TestTheChanceOfAWrongVerdictHoldsHoweverFewGapsAreKnown(t *testing.T) {
	const trials, scale = 200_000, 0.01 / wrongVerdicts
	random := rand.New(rand.NewPCG(1, 0))
	for _, n := range []float64{2, 5, 50} {
		wrong := 0
		for range trials {
			sum := 0.0
			for range int(n) {
				sum += random.ExpFloat64()
			}
			// This k makes k(k+1) equal 1/scale.
			k := (-1 + math.Sqrt(1+4/scale)) / 2
			if random.ExpFloat64() > unlikelyGap(n, sum/n, (k-1)*sum/n) {
				wrong++
			}
		}
		if wrong < trials/100*9/10 || wrong > trials/100*11/10 {
			t.Errorf("after %v gaps: %d wrong verdicts in %d, want about 1 in 100", n, wrong, trials)
		}
	}
}
