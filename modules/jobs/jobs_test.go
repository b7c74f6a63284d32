package jobs_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/jobs"
)

func with(job jobs.Job) fx.Option {
	job.EveryReplica = true
	return fx.Options(jobs.Module(), fx.Invoke(func(s *jobs.Scheduler) error { return s.Add(job) }))
}

const (
	placeVariable = "TEST_JOB_PLACE"
	chunks        = 100
)

func TestMain(m *testing.M) {
	if path := os.Getenv(placeVariable); path != "" {
		fx.New(fx.NopLogger, lifecycle.Module(), with(jobs.Job{Name: "export", Every: time.Millisecond, Run: export(path)})).Run()
		return
	}
	m.Run()
}

// export prints each chunk's number, and saves its place only when it is told
// of the stop. Each chunk waits for a line of input, so the test sets the pace.
func export(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		saved, _ := os.ReadFile(path) // the first run has none
		next, _ := strconv.Atoi(string(saved))
		for input := bufio.NewScanner(os.Stdin); next < chunks; next++ {
			if fmt.Println(next); !input.Scan() {
				next++
				break
			}
		}
		<-lifecycle.Stopping(ctx)
		time.Sleep(20 * time.Millisecond) // long enough for a stop that does not wait to get ahead
		if err := ctx.Err(); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strconv.Itoa(next)), 0o600)
	}
}

func TestALongJobInterruptedTenTimesDoesEachChunkOnce(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	env := append(os.Environ(), placeVariable+"="+filepath.Join(t.TempDir(), "place"), "GORACE=atexit_sleep_ms=0")
	next := 0
	for run := 1; run <= 11; run++ {
		cmd := exec.CommandContext(ctx, os.Args[0])
		cmd.Env = env
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if lines.Text() != strconv.Itoa(next) {
				t.Fatalf("run %d did chunk %s; want %d", run, lines.Text(), next)
			}
			if next++; next != run*chunks/11 {
				fmt.Fprintln(in)
				continue
			}
			if err := cmd.Process.Signal(syscall.SIGTERM); err != nil { // in mid-chunk
				t.Fatal(err)
			}
			in.Close()
		}
		if err := cmd.Wait(); err != nil {
			t.Fatalf("run %d: %v", run, err)
		}
	}
	if next != chunks {
		t.Errorf("%d of %d chunks were done", next, chunks)
	}
}

func TestARunThatIgnoresTheStopIsForcedAndCounted(t *testing.T) {
	running := make(chan struct{})
	app := apptest.Start(t, config.Set("job.export.stop_timeout", "50ms"), config.Set("job.export.every", "1ms"),
		with(jobs.Job{Name: "export", Cron: "@yearly", Run: func(ctx context.Context) error {
			close(running)
			<-ctx.Done()
			return ctx.Err()
		}}))
	<-running
	report, _ := app.Halt()
	if s, _ := report.Step("job.export"); s.Stage != lifecycle.Consumer || s.Outcome != lifecycle.Forced || s.Abandoned != 1 {
		t.Errorf("got %+v", s)
	}
}

func nothing(context.Context) error { return nil }

func TestADisabledJobHasNoStep(t *testing.T) {
	app := apptest.Start(t, config.Set("job.export.enabled", "false"), with(jobs.Job{Name: "export", Every: time.Hour, Run: nothing}))
	if steps := app.Container.Steps(); len(steps) != 0 {
		t.Errorf("got %+v", steps)
	}
}

func TestMistakesSayWhatToChange(t *testing.T) {
	for want, job := range map[string]jobs.Job{
		"cannot name a job":        {Name: "a b"},
		"has no Run":               {Name: "a", Every: time.Hour},
		"job.a: give it one":       {Name: "a", Run: nothing},
		"job.b: give it one":       {Name: "b", Run: nothing, Every: time.Hour, Cron: "@daily"},
		`job.a: cron "61 * * * *"`: {Name: "a", Run: nothing, Cron: "61 * * * *"},
		"never comes":              {Name: "a", Run: nothing, Cron: "0 0 30 2 *"},
	} {
		if err := apptest.New(t, with(job)).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
