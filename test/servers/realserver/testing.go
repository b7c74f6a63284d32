package realserver

import (
	"os"
	"testing"
)

// Switch is the environment variable that turns on the tests that need a real
// server. Any value but "" and "0" does.
const Switch = "REAL_SERVERS"

// Require skips the test unless real servers are turned on.
func Require(t testing.TB) {
	t.Helper()
	if value := os.Getenv(Switch); value == "" || value == "0" {
		t.Skipf("needs a real server: set %s=1, or use: go run ./test/servers run -- go test ...", Switch)
	}
}

// ForTest starts a server that is the test's alone, and closes it when the test
// ends. It skips as [Require] does; a server that is missing fails the test.
func ForTest(t testing.TB, kind Kind, opts Options) *Server {
	t.Helper()
	Require(t)
	s, err := Start(t.Context(), kind, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s at %s ends:\n%s", kind, s.Addr(), tail(s.Log()))
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}
