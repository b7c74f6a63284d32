package jobs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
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
	// EveryReplica runs the job on each replica, with no claim.
	EveryReplica bool `yaml:"every_replica"`
	// Store is the step of the store that holds the claim, such as redis or sql.reports.
	Store string `yaml:"store"`
	// Claim is its name there. Processes that share it are replicas of one job.
	Claim string `yaml:"claim"`
	// ClaimTimeout is how long a holder that has died keeps the job.
	ClaimTimeout time.Duration `yaml:"claim_timeout"`
	// StopTimeout forces a run this long after the signal. With 0, only the
	// service's deadline does.
	StopTimeout time.Duration `yaml:"stop_timeout"`
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	switch {
	case c.StopTimeout < 0:
		return errors.New("stop_timeout cannot be negative")
	case c.ClaimTimeout < 100*time.Millisecond:
		return errors.New("claim_timeout must be at least 100ms")
	case c.Claim == "" || len(c.Claim) > 512:
		return errors.New("claim must be 1 to 512 bytes long")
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
	case c.Every > 0 && !c.EveryReplica: // replicas that start at different times must agree on the due times
		return func(due, now time.Time) time.Time {
			return time.Unix(0, (max(now.UnixNano(), due.UnixNano())/int64(c.Every)+1)*int64(c.Every))
		}, nil
	case c.Every > 0:
		return func(due, now time.Time) time.Time { return due.Add(now.Sub(due).Truncate(c.Every) + c.Every) }, nil
	}
	spec, err := parser.Parse(fromSpring(c.Cron))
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

var (
	lastWeekday = regexp.MustCompile(`(?i)^([0-7]|MON|TUE|WED|THU|FRI|SAT|SUN)L$`)
	stepped     = regexp.MustCompile(`^(\*|\d+)/(\d+)$`)
)

// fromSpring rewrites two of Spring's forms that the parser lacks: 5L or FRIL for the month's last Friday,
// and a step that passes the field's end, as in 0/60, which leaves only its start.
func fromSpring(spec string) string {
	fields := strings.Fields(spec)
	spans := [][2]int{{0, 59}, {0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 7}}
	for i := 1; i <= min(len(fields), len(spans)); i++ { // from the end, since a zone or the seconds may come first
		span, items := spans[len(spans)-i], strings.Split(fields[len(fields)-i], ",")
		for k, item := range items {
			if i == 1 {
				items[k] = lastWeekday.ReplaceAllString(item, "$1#L")
			}
			if m := stepped.FindStringSubmatch(item); m != nil {
				start, _ := strconv.Atoi(m[1]) // 0 for *
				if step, _ := strconv.Atoi(m[2]); max(start, span[0])+step > span[1] {
					items[k] = strconv.Itoa(max(start, span[0]))
				}
			}
		}
		fields[len(fields)-i] = strings.Join(items, ",")
	}
	return strings.Join(fields, " ")
}
