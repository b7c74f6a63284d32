//go:build unix

// These tests cover new, graph and the ways to install the command.
package scaffold_test

import (
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

func TestMain(m *testing.M) { shell.Main(m) }
