package lifecycle_test

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

const ms = time.Millisecond

var (
	java   = lifecycle.Caller{Addr: netip.MustParseAddr("127.0.0.7"), Client: "Java/17"}
	golang = lifecycle.Caller{Addr: netip.MustParseAddr("127.0.0.7"), Client: "Go-http-client/1.1"}
	ours   = lifecycle.Caller{Addr: netip.MustParseAddr("127.0.0.7"), Client: "Go-http-client/1.1", FailsOver: true}
)

// calls is one caller's calls at even gaps. Its times count from the stop.
type calls struct {
	lifecycle.Caller
	from, to, every time.Duration
}

func figures(least, most, timeout string) fx.Option {
	return fx.Options(config.Set("shutdown.wait.min", least), config.Set("shutdown.wait.max", most), config.Set("shutdown.timeout", timeout))
}

var (
	inRegistry = hooks(lifecycle.Hook{Name: "nacos", Stage: lifecycle.Registry})
	auto       = fx.Options(inRegistry, figures("2s", "38s", "65s"))
)

// stopUnder serves the traffic for ten minutes, and then stops. It needs fake time.
func stopUnder(t *testing.T, server lifecycle.Hook, settings fx.Option, traffic ...calls) (lifecycle.Report, lifecycle.StepReport) {
	const age = 10 * time.Minute
	var arrived func(lifecycle.Caller)
	server.Name, server.Stage = "http", lifecycle.Server
	a := start(t, settings, hooks(server), fx.Invoke(func(c *lifecycle.Container) { arrived = c.WatchCallers("http") }))
	for _, c := range traffic {
		for at := c.to; at >= c.from; at -= c.every {
			time.AfterFunc(age+at, func() { arrived(c.Caller) })
		}
	}
	time.Sleep(age)
	report, _ := a.stop()
	return report, stepOf(t, report, "wait")
}

func states(r lifecycle.Report) string {
	var all []string
	for _, c := range r.Callers {
		all = append(all, fmt.Sprintf("%s %s", c.Client, c.State))
	}
	return strings.Join(all, ", ")
}

func TestTheWaitJudgesEachCallerByItsOwnRhythm(t *testing.T) {
	const minute, second = time.Minute, time.Second
	steady := calls{golang, -minute, 500 * ms, 50 * ms}
	for name, c := range map[string]struct {
		traffic     []calls
		least, most time.Duration
		states      string
	}{
		"nobody calls":                        {nil, 2 * second, 2 * second, ""},
		"a steady caller follows the push":    {[]calls{steady}, 2 * second, 2 * second, "Go-http-client/1.1 left"},
		"a slower one does":                   {[]calls{{golang, -minute, 500 * ms, 200 * ms}}, 3 * second, 4 * second, "Go-http-client/1.1 left"},
		"a steady caller has a cache":         {[]calls{{java, -minute, 20 * second, 50 * ms}}, 21 * second, 22 * second, "Java/17 left"},
		"a rare caller has the longest cache": {[]calls{{java, -minute, 35 * second, 3 * second}}, 38 * second, 38 * second, "Java/17 pausing"},
		"a steady caller hides no rare one":   {[]calls{steady, {java, -minute, -second, 6 * second}}, 38 * second, 38 * second, "Java/17 pausing, Go-http-client/1.1 left"},
		"a caller was seen once":              {[]calls{{java, -9 * minute, -9 * minute, second}}, 38 * second, 38 * second, "Java/17 seldom"},
		"a caller was already silent":         {[]calls{{java, -minute, -500 * ms, 50 * ms}}, 38 * second, 38 * second, "Java/17 silent"},
		"a first burst spans the withdrawal":  {[]calls{{java, -5 * second, 500 * ms, 20 * ms}}, 38 * second, 38 * second, "Java/17 seldom"},
		"a caller has paused before":          {[]calls{{java, -minute, -20 * second, 20 * ms}, {java, -5 * second, 500 * ms, 20 * ms}}, 38 * second, 38 * second, "Java/17 pausing"},
		"our own client calls rarely":         {[]calls{{ours, -minute, 500 * ms, 10 * second}}, 2 * second, 2 * second, "Go-http-client/1.1 left"},
		"our own client is slow to leave":     {[]calls{{ours, -minute, 4 * second, 500 * ms}}, 5 * second, 5 * second, "Go-http-client/1.1 left"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				report, wait := stopUnder(t, lifecycle.Hook{}, auto, c.traffic...)
				if wait.Duration < c.least || wait.Duration > c.most {
					t.Errorf("the wait lasted %s, want %s to %s", wait.Duration, c.least, c.most)
				}
				expect(t, "clean", report.Clean(), true)
				expect(t, "callers", states(report), c.states)
				expect(t, "the note names the caller", strings.Contains(wait.Note, "127.0.0.7 (Java/17)"), c.least == 38*second)
			})
		})
	}
}

func TestWithoutARegistryOneQuietPeriodIsEnough(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, wait := stopUnder(t, lifecycle.Hook{}, figures("2s", "38s", "65s"),
			calls{java, -time.Minute, -time.Second, 6 * time.Second}, calls{golang, -time.Minute, 3 * time.Second, 500 * ms})
		expect(t, "wait", wait.Duration, 4*time.Second)
		expect(t, "callers", states(report), "Go-http-client/1.1 left")
		expect(t, "its last call", report.Callers[0].LastCall, 3*time.Second)
	})
}

func TestCallersThatStillComeAtTheMaximumMakeTheStopUnclean(t *testing.T) {
	steady, rare := calls{java, -time.Minute, time.Minute, 50 * ms}, calls{java, -time.Minute, 61 * time.Second, 6 * time.Second}
	for name, c := range map[string]struct {
		settings fx.Option
		traffic  calls
	}{
		"a steady one":                      {auto, steady},
		"a rare one, beyond a common cache": {auto, rare},
		"a rare one, at a short maximum":    {inRegistry, rare},
		"without a registry":                {fx.Options(), steady},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				report, wait := stopUnder(t, lifecycle.Hook{}, c.settings, c.traffic)
				expect(t, "clean", report.Clean(), false)
				expect(t, "callers", states(report), "Java/17 calling")
				expectError(t, fmt.Errorf("%s", wait.Error), "127.0.0.7 (Java/17)", "raise shutdown.wait.max")
			})
		})
	}
}

func TestAFixedSleepOnlyNotesCallersThatStillCome(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, wait := stopUnder(t, lifecycle.Hook{}, fx.Options(inRegistry, figures("5s", "5s", "25s")), calls{java, -time.Minute, time.Minute, 50 * ms})
		expect(t, "clean", report.Clean(), true)
		expect(t, "note", wait.Note, "requests were still arriving at its end, from 127.0.0.7 (Java/17)")
	})
}

func TestTheWaitLeavesAcceptedRequestsTheTimeToFinish(t *testing.T) {
	for takes, want := range map[time.Duration]time.Duration{
		5 * time.Second:  38 * time.Second,
		40 * time.Second: 23750 * ms, // the server is forced at 63.75 s
		time.Hour:        38 * time.Second,
	} {
		onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
			server := lifecycle.Hook{Takes: func() time.Duration { return takes }}
			_, wait := stopUnder(t, server, auto, calls{java, -time.Minute, time.Minute, 50 * ms})
			expect(t, "wait", wait.Duration, want)
			expect(t, "it names the timeout alone", strings.HasSuffix(wait.Error, "raise shutdown.timeout"), want < 38*time.Second)
		})
	}
}

func TestACallersNameStaysPlainText(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		report, _ := stopUnder(t, lifecycle.Hook{}, auto, calls{lifecycle.Caller{Client: "a\x1b[2J\n\xff"}, 0, 0, ms})
		expect(t, "name", report.Callers[0].String(), "a\ufffd[2J\ufffd\ufffd")
	})
}
