package realserver

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Switch is the environment variable that turns on the tests that start real
// servers or callers of their own. It lists the kinds, with commas, or is "1" for all.
const Switch = "REAL_SERVERS"

const howToEnable = "use: go run ./test/servers run -- go test ..."

// Enabled reports whether tests may start servers or callers of this kind.
func (k Kind) Enabled() bool {
	value := os.Getenv(Switch)
	return value == "1" || slices.Contains(strings.Split(value, ","), string(k))
}

// Require skips the test unless each of the kinds is enabled or, if it names
// none, at least one kind is.
func Require(t testing.TB, kinds ...Kind) {
	t.Helper()
	for _, kind := range kinds {
		if !kind.Enabled() {
			t.Skipf("needs a real %s server of its own; %s", kind, howToEnable)
		}
	}
	if !slices.ContainsFunc(Kinds(), Kind.Enabled) {
		t.Skip("needs a real server; " + howToEnable)
	}
}

// ForTest starts a server that is the test's alone, and closes it when the test
// ends. It skips as [Require] does; a server that is missing fails the test.
func ForTest(t testing.TB, kind Kind, opts Options) *Server {
	t.Helper()
	Require(t, kind)
	s, err := Start(t.Context(), kind, opts)
	if err != nil {
		t.Fatal(err)
	}
	s.closeAfter(t)
	return s
}

func (s *Server) closeAfter(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s at %s ends:\n%s", s.kind, s.Addr(), tail(s.Log()))
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}
