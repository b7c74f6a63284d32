// Package lifecycletest runs an app inside a test, and holds it to its committed plan.
package lifecycletest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

// patience is how long AwaitFinished waits.
const patience = time.Minute

// Of two calls of config.Set the later wins, so a test can still set these.
var noWait = fx.Options(config.Set("shutdown.wait.min", "0s"), config.Set("shutdown.wait.max", "0s"))

// An App is running in the test's process.
type App struct {
	Container *lifecycle.Container

	t    testing.TB
	app  *fx.App
	stop sync.Once
}

// Start runs an app with no wait for callers, and fails the test unless it starts.
// The options must include [lifecycle.Module]. If the test does not call
// [App.Stop], its end does.
func Start(t testing.TB, options ...fx.Option) *App {
	t.Helper()
	a := &App{t: t}
	a.app = fx.New(fxtest.WithTestLogger(t), noWait, fx.Options(options...), fx.Populate(&a.Container))
	if err := a.app.Start(context.Background()); err != nil {
		t.Fatalf("the app did not start: %v", err)
	}
	t.Cleanup(func() { a.Stop() })
	return a
}

// Stop stops the app as a signal would, and returns its report. It fails the test
// if a step was forced, abandoned or failed.
func (a *App) Stop() lifecycle.Report {
	a.t.Helper()
	a.stop.Do(func() {
		if err := a.app.Stop(context.Background()); err != nil {
			a.t.Errorf("the stop was not clean: %v", err)
		}
	})
	report, _ := a.Container.Report()
	return report
}

// URL returns http://HOST:PORT for a step that listens, such as "http" or "admin".
func (a *App) URL(step string) string {
	a.t.Helper()
	addr := a.Container.Addr(step)
	if addr == nil {
		a.t.Fatalf("no step named %q listens", step)
	}
	return "http://" + addr.String()
}

// AwaitFinished waits until a step has finished n requests, messages, tasks or
// runs. It fails the test if that takes a minute.
func (a *App) AwaitFinished(step string, n int64) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, s := range a.Container.Steps() {
			if s.Name == step && s.Work.Finished >= n {
				return
			}
		}
	}
	a.t.Fatalf("no step named %q had finished %d after %s; the steps are: %+v", step, n, patience, a.Container.Steps())
}

// RequirePlan fails the test unless the app has the plan in a file that
// "scaffold graph --update" wrote. It starts nothing.
func RequirePlan(t testing.TB, file string, options ...fx.Option) {
	t.Helper()
	var container *lifecycle.Container
	if err := fx.New(fxtest.WithTestLogger(t), fx.Options(options...), fx.Populate(&container)).Err(); err != nil {
		t.Fatalf("the app cannot be built: %v", err)
	}
	plan, err := container.Plan()
	if err != nil {
		t.Fatalf("the app has no plan: %v", err)
	}
	for i := range plan.Steps {
		plan.Steps[i].Source = "" // a line that moves is no change
	}
	var committed lifecycle.Plan
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &committed)
	}
	if err != nil {
		t.Fatalf(`%s: %v; "scaffold graph --update" writes it`, file, err)
	}
	if !reflect.DeepEqual(plan, committed) {
		t.Errorf(`%s is stale. "scaffold graph --diff %[1]s" says how, and "scaffold graph --update" refreshes it.`, file)
	}
}
