package lifecycle

import (
	"testing"

	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// RenameFields has the apps of a test read fx and dig as if their fields had
// other names. The test must not be parallel.
func RenameFields(t testing.TB, names wiring.Names) {
	original := readWiring
	readWiring = wiring.Reader(names)
	t.Cleanup(func() { readWiring = original })
}
