//go:build unix

// These tests cover what new writes for each choice of modules.
package combinations_test

import (
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

func TestMain(m *testing.M) { shell.Main(m) }
