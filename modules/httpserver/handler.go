package httpserver

import (
	"net/http"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/inflight"
	"github.com/lastcall/lastcall/modules/internal/pace"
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
	arrived    func(lifecycle.Caller)
	probePaths []string
	requests   *inflight.Gate
	meter      pace.Meter
}

func newHandler(c *lifecycle.Container, step string, next http.Handler, probePaths []string) *handler {
	return &handler{next: next, container: c, arrived: c.WatchCallers(step), probePaths: probePaths, requests: inflight.New()}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	if r.ProtoMajor == 1 {
		c.enter(busy) // net/http reports no StateActive for a request that it had already buffered
		c.began = time.Since(c.accepted)
	}
	var agent string
	if values := r.Header["User-Agent"]; len(values) > 0 {
		agent = values[0]
	}
	isProbe := wire.IsProbe(h.probePaths, r.URL.Path, agent)
	withdrawn := h.container.Withdrawn()
	if !isProbe && (withdrawn || r.ProtoMajor != 1 || !c.repeats(agent)) {
		h.arrived(wire.Caller(c.LocalAddr(), c.RemoteAddr(), r.Header["User-Agent"], r.Header[wire.FailsOver]))
	}
	if withdrawn {
		if shouldClose(r, c) {
			w.Header().Set("Connection", "close")
		}
		w.Header().Set(wire.Closing, "true")
	}
	if !h.requests.Enter() {
		TurnAway(w)
		return
	}
	defer h.leave()
	if !isProbe {
		if lap := h.meter.Begin(r.Context(), c.requests.Add(1)-1); lap != nil {
			h.serveTimed(w, r, lap)
			return
		}
	}
	h.next.ServeHTTP(w, r)
}

func (h *handler) serveTimed(w http.ResponseWriter, r *http.Request, lap *pace.Lap) {
	defer lap.End()
	*r = *r.WithContext(lap) // in place: net/http deletes the uploads of its own Request only
	h.next.ServeHTTP(w, r)
}

// leave is deferred. It counts a panic, and passes it on to net/http.
func (h *handler) leave() {
	switch p := recover(); p {
	case nil:
		h.requests.Leave()
	case http.ErrAbortHandler: // as from a proxy whose caller has hung up
		h.requests.Leave()
		panic(p)
	default:
		h.requests.Fail()
		panic(p)
	}
}

// shouldClose reports whether to ask the caller to reconnect, and so perhaps move.
func shouldClose(r *http.Request, c *conn) bool {
	if r.ProtoMajor == 2 {
		// The header sends GOAWAY, which refuses requests that are on their way. If
		// every new connection did so, callers would back off until the port is closed.
		return time.Since(c.accepted) > time.Second
	}
	return !wire.Upgrades(r.Header.Get("Upgrade"))
}
