package lifecycle

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"github.com/lastcall/lastcall/lifecycle/internal/callers"
)

// A Caller is who sent a request. The wait takes equal values for one caller.
type Caller struct {
	// Addr is the connection's peer. A proxy is the caller, not those behind it.
	Addr netip.Addr
	// Client is the kind of client, such as a User-Agent.
	Client string
	// FailsOver promises that the caller tries another instance when this one
	// refuses a connection. It then needs only shutdown.wait.quiet.
	FailsOver bool
	// Held says that the caller keeps its connection, and that the server can
	// ask it to reconnect only when it stops.
	Held bool
}

// WatchCallers tells the wait that the named Server step reports its traffic,
// by calling arrived for every request that is not a probe, from the start on.
// If any Server step does not, the wait lasts shutdown.wait.max.
func (c *Container) WatchCallers(step string) (arrived func(Caller)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched[step] = true
	return func(from Caller) { c.callers.Note(callers.ID(from), time.Since(c.built)) }
}

// Watch is [Container.WatchCallers] for a server that cannot tell its callers
// apart. They count as one, so a busy caller can hide a rare one.
func (c *Container) Watch(step string) (arrived func()) {
	note := c.WatchCallers(step)
	return func() { note(Caller{Client: "the callers of " + step}) }
}

// A CallerState is what the wait knows of a caller.
type CallerState string

// In the states between CallerLeft and CallerCalling, the caller is not known to
// have left, and only shutdown.wait.max ends the wait for it.
const (
	CallerLeft      CallerState = "left"      // its silence is far longer than its gaps explain
	CallerPausing   CallerState = "pausing"   // its gaps could explain its silence
	CallerSilent    CallerState = "silent"    // it was already silent at the withdrawal
	CallerSeldom    CallerState = "seldom"    // it was seen too seldom, or too briefly, to judge
	CallerUncounted CallerState = "uncounted" // it stands for those that found the table full
	CallerCalling   CallerState = "calling"   // it is still calling
)

var callerStates = map[callers.State]CallerState{
	callers.Left: CallerLeft, callers.Pausing: CallerPausing, callers.Silent: CallerSilent,
	callers.Seldom: CallerSeldom, callers.Uncounted: CallerUncounted, callers.Calling: CallerCalling,
}

// A CallerReport is one caller that the wait is, or was, for.
type CallerReport struct {
	Addr   string      `json:"addr,omitempty"`
	Client string      `json:"client,omitempty"`
	State  CallerState `json:"state"`
	// LastCall counts from the beginning of the stop, and is negative before it.
	LastCall time.Duration `json:"last_call_ns"`
}

// These keep a report and its log short, however many callers there are.
const (
	maxReported = 50
	maxLogged   = 10
)

// Callers returns up to 50 of those that the wait is or was for, the least
// likely to have left first. It is empty until the wait has begun.
func (c *Container) Callers() []CallerReport {
	if reported := c.waitedFor.Load(); reported != nil {
		return append([]CallerReport(nil), *reported...)
	}
	return nil
}

// reportOf counts the caller's last call from began, on the table's clock.
func reportOf(v callers.Verdict, began time.Duration) CallerReport {
	report := CallerReport{Client: printable(v.ID.Client), State: callerStates[v.State], LastCall: v.Last - began}
	if v.ID.Addr.IsValid() {
		report.Addr = v.ID.Addr.String()
	}
	if v.Others {
		report.Client = fmt.Sprintf("callers beyond the %d that are remembered", callers.Capacity)
	}
	return report
}

// String names the caller, as in "10.0.0.7 (okhttp/4.12.0)".
func (r CallerReport) String() string {
	switch {
	case r.Addr == "" && r.Client == "":
		return "an unnamed caller"
	case r.Addr == "" || r.Client == "":
		return r.Addr + r.Client
	}
	return fmt.Sprintf("%s (%s)", r.Addr, r.Client)
}

// printable keeps a caller's own text from steering the terminal that shows a report.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
