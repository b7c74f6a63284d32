package jobs

import (
	"errors"
	"fmt"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Config is the "job.NAME" section of the settings.
type Config struct {
	// Enabled false leaves the job out of this process.
	Enabled bool `yaml:"enabled"`
	// Every or Cron replaces the job's own schedule.
	Every time.Duration `yaml:"every"`
	Cron  string        `yaml:"cron"`
	// AtStart adds a run when the service starts.
	AtStart bool `yaml:"at_start"`
	// StopTimeout forces a run this long after the signal. With 0, only the
	// service's deadline does.
	StopTimeout time.Duration `yaml:"stop_timeout"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if c.StopTimeout < 0 {
		return errors.New("stop_timeout cannot be negative")
	}
	return nil
}

// A schedule returns the first run after now, given when the last one was due.
// The zero time means never.
type schedule func(due, now time.Time) time.Time

// The day fields combine as in Unix cron. Six fields begin with seconds, as in Spring.
var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.Extended | cron.DowOrDom | cron.StepWildcard)

func (c Config) schedule() (schedule, error) {
	switch {
	case (c.Every == 0) == (c.Cron == ""):
		return nil, errors.New("give it one schedule: every or cron")
	case c.Every < 0:
		return nil, errors.New("every cannot be negative")
	case c.Every > 0:
		return func(due, now time.Time) time.Time { return due.Add(now.Sub(due).Truncate(c.Every) + c.Every) }, nil
	}
	spec, err := parser.Parse(c.Cron)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", c.Cron, err)
	}
	if spec.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("cron %q names a day that never comes", c.Cron)
	}
	return func(due, now time.Time) time.Time {
		if now.Before(due) { // the clock was set back
			now = due
		}
		next := spec.Next(now)
		for !next.IsZero() && repeats(spec, due, next) {
			next = spec.Next(next)
		}
		return next
	}, nil
}

// repeats reports whether next only comes because the clocks have gone back
// since due. The parser leaves that to its caller. A job of every hour runs in both.
func repeats(schedule cron.Schedule, due, next time.Time) bool {
	const everyHour = 1<<24 - 1
	spec, ok := schedule.(*cron.SpecSchedule)
	return ok && spec.Hour&everyHour != everyHour &&
		next.In(spec.Location).Format(time.DateTime) <= due.In(spec.Location).Format(time.DateTime)
}
