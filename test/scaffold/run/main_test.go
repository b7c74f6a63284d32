//go:build unix

// These tests cover dev, drill, and the example as a process.
package run_test

import (
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

func TestMain(m *testing.M) { shell.Main(m) }
