package apptest

import (
	"strings"
	"testing"
)

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err has each of the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v; want one with %q", err, part)
		}
	}
}

// HaltLater begins the stop, and returns a function that waits for its error.
func (a *App) HaltLater() (wait func() error) {
	done := make(chan error, 1)
	go func() {
		_, err := a.Halt()
		done <- err
	}()
	<-a.Container.Stopping()
	return func() error { return <-done }
}
