package draw_test

import (
	"os"
	"time"

	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/lifecycle"
)

func ExampleTimeline() {
	draw.Timeline(os.Stdout, lifecycle.Report{
		Cause: "SIGINT", Duration: 4 * time.Second, Timeout: 25 * time.Second,
		Steps: []lifecycle.StepReport{
			{Name: "wait", Duration: 2 * time.Second, Outcome: lifecycle.OK, Note: "callers went quiet"},
			{Name: "nacos", Duration: 30 * time.Millisecond, Outcome: lifecycle.Failed, Error: "no answer"},
			{Name: "http", Start: 2 * time.Second, Duration: 1994 * time.Millisecond, Outcome: lifecycle.Forced, Finished: 3, Abandoned: 1},
			{Name: "sql", Start: 4 * time.Second, Outcome: lifecycle.OK},
		},
	})
	// Output:
	// Stopped in 4s, of 25s allowed (SIGINT)
	//
	//   STEP                         START  TOOK   RESULT
	//   wait   ██████████··········  0ms    2s     ok
	//   nacos  █···················  0ms    30ms   failed
	//   http   ··········█████████·  2s     1.99s  forced, 3 finished, 1 abandoned
	//   sql    ···················█  4s     0ms    ok
	//
	// wait: callers went quiet
	// nacos: no answer
	// http: forced
}
