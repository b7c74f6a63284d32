package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// An Outcome says how a step's stop ended.
type Outcome string

// The outcomes. Any but OK makes the exit status 1.
const (
	OK        Outcome = "ok"
	Failed    Outcome = "failed"    // it returned an error or panicked, or some of its work did
	Forced    Outcome = "forced"    // its time was up, and it returned when forced
	Abandoned Outcome = "abandoned" // it did not return even then
)

// A Report says how a stop went. In JSON, durations are nanoseconds.
type Report struct {
	Version int `json:"version"`
	// Cause is "SIGTERM", "SIGINT", "SIGHUP", "failure", or "request" for
	// fx.Shutdowner and App.Stop.
	Cause string `json:"cause"`
	// Error is the failure of the start or the service, if there was one.
	Error    string        `json:"error,omitempty"`
	Began    time.Time     `json:"began"`
	Duration time.Duration `json:"duration_ns"`
	Timeout  time.Duration `json:"timeout_ns"`
	// Steps are those that had started, in the order that they began to stop.
	Steps []StepReport `json:"steps"`
	// Callers are those that the wait was for, as [Container.Callers] gives them.
	Callers []CallerReport `json:"callers,omitempty"`
}

// A StepReport says how one step's stop went.
type StepReport struct {
	Name     string        `json:"name"`
	Stage    Stage         `json:"stage"`
	Source   string        `json:"source,omitempty"` // the file and line that added it
	Start    time.Duration `json:"start_ns"`         // since Began
	Duration time.Duration `json:"duration_ns"`
	Outcome  Outcome       `json:"outcome"`
	// Finished, Failed and Abandoned count the work that ended well, ended badly
	// and was given up, from the beginning of the stop until the step's end.
	Finished  int64  `json:"finished"`
	Failed    int64  `json:"failed,omitempty"`
	Abandoned int64  `json:"abandoned"`
	Error     string `json:"error,omitempty"`
	// Note is something to know that is no error.
	Note string `json:"note,omitempty"`

	err error
}

// Clean reports whether nothing failed, was forced or was abandoned.
func (r Report) Clean() bool {
	return r.Error == "" && !slices.ContainsFunc(r.Steps, func(s StepReport) bool { return s.Outcome != OK })
}

// Step returns the named step's part of the report.
func (r Report) Step(name string) (StepReport, bool) {
	if i := slices.IndexFunc(r.Steps, func(s StepReport) bool { return s.Name == name }); i >= 0 {
		return r.Steps[i], true
	}
	return StepReport{}, false
}

func newStepReport(outcome Outcome, err error, done Work) StepReport {
	s := StepReport{Outcome: outcome, Finished: done.Finished, Failed: done.Failed, Abandoned: done.Abandoned}
	if err == nil && done.Failed > 0 {
		err = fmt.Errorf("work that failed during the stop: %d; the log has the errors", done.Failed)
	}
	if err != nil {
		s.err, s.Error = err, err.Error()
		if outcome == OK {
			s.Outcome = Failed
		}
	}
	return s
}

// complete adds the cause to the report, and returns the stop's error.
func (c *Container) complete(r *Report) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		r.Error = c.failure.Error()
	}
	switch {
	case c.signal != "":
		r.Cause = c.signal
	case c.failure != nil:
		r.Cause = "failure"
	default:
		r.Cause = "request"
	}
	errs := []error{c.failure}
	for i, s := range r.Steps {
		r.Steps[i].err = nil // a report is plain data
		switch {
		case s.err != nil:
			errs = append(errs, fmt.Errorf("stop %s: %s: %w", s.Name, s.Outcome, s.err))
		case s.Error != "":
			errs = append(errs, fmt.Errorf("stop %s: %s: %s", s.Name, s.Outcome, s.Error))
		case s.Outcome != OK:
			errs = append(errs, fmt.Errorf("stop %s: %s", s.Name, s.Outcome))
		}
	}
	return errors.Join(errs...)
}

// publish writes and logs the report, and returns by the deadline even if the
// disk or the log blocks.
func (c *Container) publish(r *Report, deadline time.Time) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := errors.Join(r.writeSummary(c.config.Summary), r.write(c.config.Report))
		shielded(func() {
			c.log(r)
			if err != nil {
				c.Logger().Error("cannot write shutdown.report or shutdown.summary", "error", err)
			}
		})
	}()
	select {
	case <-done:
	case <-time.After(max(time.Until(deadline), 100*time.Millisecond)):
	}
}

func (r *Report) write(path string) error {
	if path == "" {
		return nil
	}
	return writeJSON(path, r)
}

// routineLevel is that of what a stop logs when all goes well.
func (c *Container) routineLevel() slog.Level {
	if c.startFailed.Load() {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (c *Container) log(r *Report) {
	record := func(clean bool, msg string, attrs ...slog.Attr) {
		level := c.routineLevel()
		if !clean {
			level = slog.LevelError
		}
		attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.Equal(slog.StringValue("")) })
		c.Logger().LogAttrs(context.Background(), level, msg, attrs...)
	}
	for _, c := range r.Callers[:min(len(r.Callers), maxLogged)] {
		record(c.State != CallerCalling, "waited for", slog.String("caller", c.String()), slog.String("state", string(c.State)),
			slog.Duration("last_call", c.LastCall.Round(time.Millisecond)))
	}
	for _, s := range r.Steps {
		source := ""
		if s.Outcome != OK {
			source = s.Source
		}
		record(s.Outcome == OK, "step stopped", slog.String("step", s.Name), slog.String("outcome", string(s.Outcome)),
			slog.Duration("start", s.Start.Round(time.Millisecond)), slog.Duration("duration", s.Duration.Round(time.Millisecond)),
			slog.Int64("finished", s.Finished), slog.Int64("abandoned", s.Abandoned), slog.Int64("failed", s.Failed),
			slog.String("error", s.Error), slog.String("note", s.Note), slog.String("at", source))
	}
	if c.startFailed.Load() {
		record(false, strings.ReplaceAll(r.Error, "\n", "; "), slog.String("phase", "start"))
		return
	}
	record(r.Clean(), "stopped", slog.String("cause", r.Cause), slog.Bool("clean", r.Clean()),
		slog.Duration("duration", r.Duration.Round(time.Millisecond)), slog.String("error", r.Error))
}
