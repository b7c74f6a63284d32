package apptest

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// NoLeaks fails the test if it ends with more goroutines or open files than
// it has now. Call it first, in a test that is not parallel.
func NoLeaks(t testing.TB, ignore ...goleak.Option) {
	t.Helper()
	ignore = append(ignore, goleak.IgnoreCurrent(),
		// sarama's metrics start one ticker for the process.
		goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
	before := openFiles()
	gc := debug.SetGCPercent(-1) // a finalizer would close what the code forgot
	t.Cleanup(func() {
		defer debug.SetGCPercent(gc)
		for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(20 * time.Millisecond) {
			err := goleak.Find(ignore...)
			var files []string
			for file := range openFiles() {
				if !before[file] {
					files = append(files, file)
				}
			}
			if err == nil && files == nil {
				return
			}
			if time.Now().After(deadline) {
				t.Errorf("left open: %v\nleft running: %v", files, err)
				return
			}
		}
	})
}

// openFiles names the process's files and sockets. It is empty without /proc.
func openFiles() map[string]bool {
	files := map[string]bool{}
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		// The runtime's poller is an anonymous inode, opened on first use.
		if target, err := os.Readlink(link); err == nil && target[:min(len(target), 4)] != "anon" {
			files[target] = true
		}
	}
	return files
}
