package httpserver

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/inflight"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// SafeToResendHeader is "true" in the answer to a request that was not
// executed, and so can be sent to another instance whatever its method.
const SafeToResendHeader = wire.SafeToResend

// TurnAway answers 503 with Retry-After and [SafeToResendHeader]. Call it only
// for a request that has had no effect, such as one that a full pool refused.
func TurnAway(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set(SafeToResendHeader, "true")
	http.Error(w, "not executed; send it to another instance", http.StatusServiceUnavailable)
}

// A handler counts the requests that the app's handler is serving.
type handler struct {
	next       http.Handler
	container  *lifecycle.Container
	arrived    func()
	probePaths []string
	requests   *inflight.Gate
}

func newHandler(c *lifecycle.Container, next http.Handler, probePaths []string) *handler {
	return &handler{next: next, container: c, arrived: c.Watch(name), probePaths: probePaths, requests: inflight.New()}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	if r.ProtoMajor == 1 {
		c.enter(busy) // net/http reports no StateActive for a request that it had already buffered
	}
	if h.container.Withdrawn() {
		if !h.isProbe(r) {
			h.arrived()
		}
		if shouldClose(r, c) {
			w.Header().Set("Connection", "close")
		}
		w.Header().Set(wire.Closing, "true")
	}
	if !h.requests.Enter() {
		TurnAway(w)
		return
	}
	defer h.requests.Leave()
	h.next.ServeHTTP(w, r)
}

// shouldClose reports whether to ask the caller to reconnect, and so perhaps move.
func shouldClose(r *http.Request, c *conn) bool {
	if r.ProtoMajor == 2 {
		// The header sends GOAWAY, which refuses requests that are on their way. If
		// every new connection did so, callers would back off until the port is closed.
		return time.Since(c.accepted) > time.Second
	}
	// It would spoil the handshake of a WebSocket. Java offers h2c, which is never taken up.
	upgrade := r.Header.Get("Upgrade")
	return upgrade == "" || upgrade == "h2c"
}

func (h *handler) isProbe(r *http.Request) bool {
	return slices.Contains(h.probePaths, r.URL.Path) || strings.HasPrefix(r.UserAgent(), "kube-probe/")
}
