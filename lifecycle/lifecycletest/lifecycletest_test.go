package lifecycletest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
)

// A witness takes the failures that a test would have had.
type witness struct {
	testing.TB
	failures strings.Builder
}

func (w *witness) Errorf(format string, args ...any) { fmt.Fprintf(&w.failures, format, args...) }

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

func failuresOf(t *testing.T, test func(testing.TB)) string {
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(w)
	}()
	<-done
	return w.failures.String()
}

func appWith(hook lifecycle.Hook) fx.Option {
	hook.Name, hook.Stage = "web", lifecycle.Server
	return fx.Options(lifecycle.Module(), fx.Invoke(func(c *lifecycle.Container) { c.Append(hook) }))
}

func TestAnAppRunsWithNoWait(t *testing.T) {
	app := lifecycletest.Start(t, appWith(lifecycle.Hook{
		Addr: func() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7} },
		Work: func() lifecycle.Work { return lifecycle.Work{Finished: 2} },
	}))
	app.AwaitFinished("web", 2)
	if got := app.URL("web"); got != "http://127.0.0.1:7" {
		t.Errorf("got the URL %s", got)
	}
	if plan, err := app.Container.Plan(); err != nil || plan.Wait.Max != 0 {
		t.Errorf("got the wait %+v, %v", plan.Wait, err)
	}
	if report := app.Stop(); !report.Clean() || len(report.Steps) != 2 {
		t.Errorf("got the report %+v", report)
	}
}

func TestEachFaultFailsTheTest(t *testing.T) {
	fail := func(context.Context) error { return errors.New("out of tea") }
	file := filepath.Join(t.TempDir(), "stop-plan.json")
	var c *lifecycle.Container
	fx.New(fx.NopLogger, appWith(lifecycle.Hook{}), fx.Populate(&c))
	plan, _ := c.Plan()
	for i := range plan.Steps {
		plan.Steps[i].Source = ""
	}
	data, _ := json.Marshal(plan)
	if err := os.WriteFile(file, append([]byte("\ufeff"), data...), 0o600); err != nil {
		t.Fatal(err)
	}
	lifecycletest.RequirePlan(t, file, appWith(lifecycle.Hook{}))

	for want, test := range map[string]func(testing.TB){
		"did not start": func(t testing.TB) { lifecycletest.Start(t, appWith(lifecycle.Hook{OnStart: fail})) },
		"was not clean": func(t testing.TB) { lifecycletest.Start(t, appWith(lifecycle.Hook{OnStop: fail})).Stop() },
		"listens":       func(t testing.TB) { lifecycletest.Start(t, appWith(lifecycle.Hook{})).URL("web") },
		"is stale":      func(t testing.TB) { lifecycletest.RequirePlan(t, file, appWith(lifecycle.Hook{Timeout: 1})) },
		"writes it":     func(t testing.TB) { lifecycletest.RequirePlan(t, file+".missing", appWith(lifecycle.Hook{})) },
	} {
		if got := failuresOf(t, test); !strings.Contains(got, want) {
			t.Errorf("got the failures %q, want one with %q", got, want)
		}
	}
}
