// Package httpwatch lets an app's own HTTP server report its callers, so that the
// wait can end as soon as they have left.
package httpwatch

import (
	"net"
	"net/http"
	"net/netip"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// Handler wraps the handler of one server, whose hook has the Server stage; nil stands
// for [http.DefaultServeMux]. From the signal on, it asks callers to reconnect.
// Health checks at the usual paths, and at probePaths, are not callers.
func Handler(lc fx.Lifecycle, next http.Handler, probePaths ...string) http.Handler {
	if next == nil {
		next = http.DefaultServeMux
	}
	watcher, probePaths := lifecycle.NewWatcher(lc), append(wire.ProbePaths(), probePaths...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !wire.IsProbe(probePaths, r.URL.Path, r.UserAgent()) {
			watcher.Arrived(callerOf(r))
		}
		if watcher.Withdrawn() {
			w.Header().Set(wire.Closing, "true")
			if r.ProtoMajor == 1 && !wire.Upgrades(r.Header.Get("Upgrade")) {
				w.Header().Set("Connection", "close")
			}
		}
		next.ServeHTTP(w, r)
	})
}

func callerOf(r *http.Request) lifecycle.Caller {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // on a Unix socket, all callers are one
	caller := wire.Caller(local, net.TCPAddrFromAddrPort(remote), r.Header["User-Agent"], r.Header[wire.FailsOver])
	caller.Held = r.ProtoMajor > 1 // a GOAWAY now could refuse requests that are on their way
	return caller
}
