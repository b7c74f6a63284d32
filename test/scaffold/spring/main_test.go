//go:build unix

// These tests restart a generated service under a real Spring Cloud caller.
package spring_test

import (
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

func TestMain(m *testing.M) { shell.Main(m) }
