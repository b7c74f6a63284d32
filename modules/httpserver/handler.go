package httpserver

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// SafeToResendHeader is "true" in the answer to a request that was not
// executed, and so can be sent to another instance whatever its method.
const SafeToResendHeader = "Lastcall-Safe-To-Resend"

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

	running, finished, abandoned atomic.Int64

	closed   atomic.Bool // no further request may begin
	idle     chan struct{}
	markIdle func() // closes idle, once closed is set and nothing is running
}

func newHandler(c *lifecycle.Container, next http.Handler, probePaths []string) *handler {
	h := &handler{next: next, container: c, arrived: c.Watch(name), probePaths: probePaths, idle: make(chan struct{})}
	h.markIdle = sync.OnceFunc(func() { close(h.idle) })
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.running.Add(1)
	defer h.leave()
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
		if h.closed.Load() {
			TurnAway(w)
			return
		}
	}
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

func (h *handler) leave() {
	h.finished.Add(1)
	if h.running.Add(-1) == 0 && h.closed.Load() {
		h.markIdle()
	}
}

func (h *handler) isProbe(r *http.Request) bool {
	return slices.Contains(h.probePaths, r.URL.Path) || strings.HasPrefix(r.UserAgent(), "kube-probe/")
}

// close turns further requests away, and returns when none is running.
func (h *handler) close() {
	if h.closed.Store(true); h.running.Load() == 0 {
		h.markIdle()
	}
	<-h.idle
}

// abandon gives up the requests that are running.
func (h *handler) abandon() {
	h.closed.Store(true)
	h.abandoned.Store(h.running.Load())
}

func (h *handler) work() lifecycle.Work {
	return lifecycle.Work{Running: h.running.Load(), Finished: h.finished.Load(), Abandoned: h.abandoned.Load()}
}
