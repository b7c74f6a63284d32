// Package tier sorts the tests by how long they take.
//
//	go test -short ./...       the quick ones
//	go test ./...              and the slow ones
//	TEST_LONG=1 go test ./...  and the long ones, as CI does
package tier

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

// Slow marks a test that builds programs, or waits for real timers.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow; run without -short")
	}
}

// SlowPackage is Slow for every test of a package. TestMain returns if it reports true.
func SlowPackage() (skipped bool) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("these tests are slow; run without -short")
	}
	return testing.Short()
}

// Long marks a slow test of what seldom changes, or of many cases of what another test covers once.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() || os.Getenv("TEST_LONG") == "" {
		t.Skip("long; run with TEST_LONG=1")
	}
}
