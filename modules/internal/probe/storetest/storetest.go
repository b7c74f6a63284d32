// Package storetest holds what the tests of sqldb and redis share.
package storetest

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

// Secret is the password, right or wrong, that no error or log may hold.
const Secret = "hunter2"

// Nowhere is a loopback address at which nothing listens.
const Nowhere = "127.0.0.1:1"

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Name returns a table's or key's name that no other test uses, even on a shared server.
func Name() string { return "t_" + strings.ToLower(rand.Text()) }

// Set is [config.Set] for pairs of a key within section and its value.
func Set(section string, pairs ...string) fx.Option {
	var opts []fx.Option
	for i := 0; i < len(pairs); i += 2 {
		opts = append(opts, config.Set(section+"."+pairs[i], pairs[i+1]))
	}
	return fx.Options(opts...)
}

// File writes a line to a file, as a mounted secret is written, and returns its path.
func File(t testing.TB, line string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	Must(t, os.WriteFile(path, []byte(line+"\n"), 0o600))
	return path
}

// StartFails checks that the app is built, and that its start fails with an
// error that holds each of wants. Neither the error nor the log may hold Secret.
func StartFails(t *testing.T, app *apptest.App, wants ...string) {
	t.Helper()
	Must(t, app.Err())
	err := app.Start(t.Context())
	if err == nil {
		t.Fatal("it started")
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
	if said := err.Error() + app.Logs(); strings.Contains(said, Secret) {
		t.Errorf("the password was printed: %s", said)
	}
}

// Refused is StartFails for a fault that waiting cannot cure: it also checks
// that there was no second attempt.
func Refused(t *testing.T, app *apptest.App, wants ...string) {
	t.Helper()
	StartFails(t, app, append(wants, "check the settings")...)
	if strings.Contains(app.Logs(), "retrying") {
		t.Errorf("it was retried: %s", app.Logs())
	}
}

// Silent listens on loopback like a frozen server: it accepts connections and
// never answers. The channel is closed at the first one.
func Silent(t testing.TB) (addr string, dialled <-chan struct{}) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { l.Close() })
	first := make(chan struct{})
	seen := sync.OnceFunc(func() { close(first) })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			seen()
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return l.Addr().String(), first
}

// WhileStopping runs f beside the stores' stop, late enough that a store which
// did not wait for its users would be closed.
func WhileStopping(f func() error) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "bystander", Stage: lifecycle.Store, Independent: true, OnStop: func(context.Context) error {
			time.Sleep(100 * time.Millisecond)
			return f()
		}})
	})
}

// ShortStop has a step forced after about 3 s, with time left to return.
func ShortStop() fx.Option { return config.Set("shutdown.timeout", "4s") }

// Forced stops the app, and checks that the step had to be forced with one
// piece of work left and an error that holds want.
func Forced(t *testing.T, app *apptest.App, step, want string) {
	t.Helper()
	report, err := app.Halt()
	got, _ := report.Step(step)
	if err == nil || got.Outcome != lifecycle.Forced || got.Abandoned != 1 || !strings.Contains(got.Error, want) {
		t.Errorf("the stop returned %v, and reported %+v", err, got)
	}
}

// Halt stops the app, which must go cleanly.
func Halt(t testing.TB, app *apptest.App) {
	t.Helper()
	_, err := app.Halt()
	Must(t, err)
}

// Status returns how the named step is now.
func Status(t testing.TB, app *apptest.App, step string) lifecycle.Status {
	t.Helper()
	for _, s := range app.Container.Steps() {
		if s.Name == step {
			return s
		}
	}
	t.Fatalf("there is no step %s", step)
	return lifecycle.Status{}
}
