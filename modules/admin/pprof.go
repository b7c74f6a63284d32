package admin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// addProfiles serves what go tool pprof and go tool trace fetch. It does not
// import net/http/pprof, which would put the profiles on the app's
// http.DefaultServeMux whether or not they are switched on.
func addProfiles(mux *http.ServeMux) {
	mux.HandleFunc("GET /debug/pprof/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "profile?seconds=30\ntrace?seconds=30\n")
		for _, p := range pprof.Profiles() {
			fmt.Fprintln(w, p.Name())
		}
	})
	mux.HandleFunc("GET /debug/pprof/{name}", func(w http.ResponseWriter, r *http.Request) {
		p := pprof.Lookup(r.PathValue("name"))
		if p == nil {
			http.NotFound(w, r)
			return
		}
		debug, _ := strconv.Atoi(r.FormValue("debug")) // 0, the binary form, if not given
		_ = p.WriteTo(w, debug)                        // it fails only if the caller has gone
	})
	mux.HandleFunc("GET /debug/pprof/profile", record(pprof.StartCPUProfile, pprof.StopCPUProfile))
	mux.HandleFunc("GET /debug/pprof/trace", record(trace.Start, trace.Stop))
}

func record(start func(io.Writer) error, stop func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d, err := time.ParseDuration(cmp.Or(r.FormValue("seconds"), "30") + "s")
		if err != nil {
			http.Error(w, "seconds must be a number", http.StatusBadRequest)
			return
		}
		if err := start(w); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		defer stop()
		select {
		case <-time.After(d):
		case <-r.Context().Done():
		}
	}
}
