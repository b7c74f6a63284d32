// Package apptest builds fx apps for the modules' tests.
package apptest

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

// An App is an fx app with a lifecycle, no wait, free loopback ports and a
// captured log.
type App struct {
	*fx.App
	Container *lifecycle.Container // nil if the app could not be built
	log       lockedBuffer
}

// Of two settings the later call wins, so these are made before any test's.
var defaults = fx.Options(
	config.Set("shutdown.wait.min", "0s"),
	config.Set("shutdown.wait.quiet", "0s"),
	config.Set("http.addr", "127.0.0.1:0"),
	config.Set("grpc.addr", "127.0.0.1:0"),
	config.Set("admin.addr", "127.0.0.1:0"),
	config.Set("shutdown.wait.max", "0s"),
)

// New builds an app, and stops it when the test ends.
func New(t testing.TB, opts ...fx.Option) *App {
	t.Helper()
	a := &App{}
	a.App = fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		defaults,
		fx.Supply(slog.New(slog.NewTextHandler(&a.log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		fx.Options(opts...),
		fx.Populate(&a.Container),
	)
	t.Cleanup(func() {
		_ = a.Stop(context.Background()) // tests that care call Halt
		if t.Failed() {
			t.Logf("the app's log:\n%s", a.Logs())
		}
	})
	return a
}

// Start is New, and fails the test unless the app starts.
func Start(t testing.TB, opts ...fx.Option) *App {
	t.Helper()
	a := New(t, opts...)
	if err := a.Start(context.Background()); err != nil {
		t.Fatalf("start: %v", err)
	}
	return a
}

// Halt stops the app.
func (a *App) Halt() (lifecycle.Report, error) {
	err := a.Stop(context.Background())
	report, _ := a.Container.Report()
	return report, err
}

// Logs returns what the app has logged.
func (a *App) Logs() string {
	a.log.Lock()
	defer a.log.Unlock()
	return a.log.buf.String()
}

type lockedBuffer struct {
	sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.buf.Write(p)
}

// Eventually polls until cond holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for: %s", what)
		}
	}
}
