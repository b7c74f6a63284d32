//go:build unix

// These tests cover add and upgrade.
package add_test

import (
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

func TestMain(m *testing.M) { shell.Main(m) }
