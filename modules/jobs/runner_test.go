package jobs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"
)

// runs lets a job run on fake time, which begins on Saturday 1 January 2000 UTC,
// signals the stop after d, and returns when each run began and the stop's error.
func runs(t *testing.T, cfg Config, d time.Duration, layout string, job func(context.Context) error) (began string, err error) {
	synctest.Test(t, func(t *testing.T) {
		next, parseErr := cfg.schedule()
		if parseErr != nil {
			t.Fatal(parseErr)
		}
		stopping := make(chan struct{})
		r := newRunner(func(ctx context.Context) error {
			began += time.Now().UTC().Format(layout) + " "
			return job(ctx)
		}, cfg, next, stopping, slog.New(slog.DiscardHandler))
		r.start()
		time.Sleep(d)
		close(stopping)
		err = r.stop(t.Context())
	})
	return strings.TrimSpace(began), err
}

func lasts(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		time.Sleep(d)
		return ctx.Err()
	}
}

func TestSchedules(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		cfg          Config
		run, until   time.Duration
		layout, want string
	}{
		"an interval keeps its rhythm":      {Config{Every: 10 * time.Second}, 3 * time.Second, 35 * time.Second, "05", "10 20 30"},
		"a run at the start":                {Config{Every: 10 * time.Second, AtStart: true}, 0, 15 * time.Second, "05", "00 10"},
		"a long run skips what it overlaps": {Config{Every: 10 * time.Second}, 25 * time.Second, 55 * time.Second, "05", "10 40"},
		"the last Friday, as Spring has it": {Config{Cron: "0 0 0 * * 5L"}, 0, 70 * day, "Jan2", "Jan28 Feb25"},
		"the last Thursday, by its name":    {Config{Cron: "0 0 0 ? * THUL"}, 0, 40 * day, "Jan2", "Jan27"},
		"the last Sunday, as 7":             {Config{Cron: "0 0 0 ? * 7L"}, 0, 40 * day, "Jan2", "Jan30"},
		"a step of the whole field":         {Config{Cron: "0/60 0/60 */24 * * ?"}, 0, 2*day + time.Hour, "2/15:04:05", "2/00:00:00 3/00:00:00"},
		"cron":                              {Config{Cron: "30 2 * * MON,wed"}, 0, 7 * day, "Mon/15:04", "Mon/02:30 Wed/02:30"},
		"cron with seconds":                 {Config{Cron: "*/20 * * * * ?"}, 25 * time.Second, 70 * time.Second, "04:05", "00:20 01:00"},
		"cron in a zone":                    {Config{Cron: "CRON_TZ=Asia/Shanghai 0 9 * * *"}, 0, day, "15:04", "01:00"},
		"once when the clocks go forward":   {Config{Cron: "CRON_TZ=Europe/Berlin 30 2 26 3 *"}, 0, 360 * day, "Jan2/15:04", "Mar26/01:30"},
		"every hour, even the repeated one": {Config{Cron: "CRON_TZ=Europe/Berlin 0 * 29 10 *"}, 0, 302*day + 150*time.Minute, "15", "22 23 00 01 02"},
		"once when the clocks go back":      {Config{Cron: "CRON_TZ=Europe/Berlin 30 2 29 10 *"}, 0, 360 * day, "Jan2/15:04", "Oct29/00:30"},
	} {
		if c.cfg.Cron != "" && !strings.HasPrefix(c.cfg.Cron, "CRON_TZ") {
			c.cfg.Cron = "CRON_TZ=UTC " + c.cfg.Cron
		}
		if got, err := runs(t, c.cfg, c.until, c.layout, lasts(c.run)); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestAFailureOrAPanicDoesNotEndTheSchedule(t *testing.T) {
	for _, job := range []func(context.Context) error{
		func(context.Context) error { return errors.New("refused") },
		func(context.Context) error { panic("boom") },
	} {
		if got, err := runs(t, Config{Every: 10 * time.Second}, 25*time.Second, "05", job); got != "10 20" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestARunThatFailsDuringTheStopFailsTheStep(t *testing.T) {
	unsaved := errors.New("the place was not saved")
	_, err := runs(t, Config{Every: time.Second}, 5*time.Second, "05", func(context.Context) error {
		time.Sleep(time.Minute)
		return unsaved
	})
	if !errors.Is(err, unsaved) {
		t.Errorf("got %v", err)
	}
}
