// Package shared is what every measured server has in common.
package shared

import (
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"runtime"
	"syscall"
	"time"
)

// The flags. Sleep is the tuning that a peer's users would add.
var (
	Addr    = flag.String("addr", "127.0.0.1:0", "where to listen")
	Sleep   = flag.Duration("sleep", 0, "how long to go on serving after the signal")
	Metrics = flag.String("metrics", "", "where to serve the metrics of its requests (default nowhere)")
)

// Usage is what a process has spent so far.
type Usage struct {
	CPU         time.Duration
	Allocations uint64
}

// Routes are served for POST, each through the framework's own router.
var Routes = map[string]http.HandlerFunc{
	"/ok": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") },
	"/work": func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(20 * time.Millisecond)
		_, _ = io.WriteString(w, "ok")
	},
	"/usage": func(w http.ResponseWriter, _ *http.Request) {
		var memory runtime.MemStats
		var usage syscall.Rusage
		runtime.ReadMemStats(&memory)
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		_ = json.NewEncoder(w).Encode(Usage{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.Mallocs})
	},
}

// AddRoutes puts Routes on a mux.
func AddRoutes(mux *http.ServeMux) {
	for path, handler := range Routes {
		mux.Handle("POST "+path, handler)
	}
}
