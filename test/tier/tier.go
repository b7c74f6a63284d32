// Package tier sorts the tests by how long they take.
//
//	go test -short ./...       the quick ones
//	go test ./...              and the slow ones
//	TEST_LONG=1 go test ./...  and the long ones, as CI does
//
// TEST_LONG can also list the directories whose long tests are to run, as in TEST_LONG=add,run.
package tier

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	dir, _ := os.Getwd() // then no name is its own
	if asked := strings.Split(os.Getenv("TEST_LONG"), ","); testing.Short() || asked[0] != "1" && !slices.Contains(asked, filepath.Base(dir)) {
		t.Skip("long; run with TEST_LONG=1")
	}
}
