package httpserver

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A phase is where a connection stands between requests.
type phase int

const (
	fresh     phase = iota // nothing has come yet
	receiving              // part of a request's header, or of a TLS handshake, has come
	busy                   // it has a request, or was hijacked
	idle                   // kept alive after a request
)

// How long a draining server waits for a request, by phase.
const (
	freshGrace     = 500 * time.Millisecond // from the accept: a caller connects in order to send
	receivingGrace = 2 * time.Second
	idleGrace      = 5 * time.Millisecond
	// Closing sooner after an HTTP/2 response could reset it on its way.
	settledAfter = time.Second
)

// sameCall is how close together the wait takes two requests for one.
const sameCall = 10 * time.Millisecond

type connKey struct{}

// A conn hangs up during the drain if no request comes. It does so by a read
// deadline, never by closing, so a request that net/http has read is answered.
//
//	          ┌─ a TLS handshake ends ─┐
//	          ▼                        │
//	accept ─▶ fresh ─── bytes ──▶ receiving ── a whole header ──▶ busy ─▶ hijacked, and stays busy
//	                               ▲     ▲                         │
//	                             bytes   └── answered, and more ───┤
//	                               │         has come already      │
//	                              idle ◀─────── answered ──────────┘
//
// In a drain, each phase but busy has its grace, after which the read fails and
// net/http closes the connection. HTTP/2 goes between busy and idle only, and
// is ended by GOAWAY.
type conn struct {
	*net.TCPConn
	set         *connSet
	accepted    time.Time
	unanswered  atomic.Bool // bytes have come since the last write
	saidAll     atomic.Bool // its half for writing is closed
	timedWrites atomic.Bool // it has had a deadline for writes
	requests    atomic.Uint32

	// Only HTTP/1 uses these, and its requests come one by one. They count from the accept.
	began      time.Duration // of this request
	notedUntil time.Duration // for the last one that the wait was told of
	notedAgent string

	mu       sync.Mutex // guards the rest
	draining bool
	phase    phase
	since    time.Time // when it became fresh or, on HTTP/2, idle
	secure   *tls.Conn // above this one, until its handshake has begun
	preface  bool      // it began as unencrypted HTTP/2 does
	used     bool      // it has been busy
	http2    bool
	hijacked bool
	readers  int       // calls of Read under way
	deadline time.Time // for reads, as set by net/http or a hijacker
	applied  time.Time // for reads, as the socket has it
	limit    time.Time // for reads, as set by the drain
	extended bool      // the limit has passed, and was moved for a last look
}

func connOf(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	return nc.(*conn)
}

// observe follows net/http's view of the connection, which it knows as nc.
func (c *conn) observe(nc net.Conn, state http.ConnState) {
	secure, _ := nc.(*tls.Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.secure = secure
	case http.StateActive, http.StateHijacked:
		if !c.used {
			c.used = true
			c.http2 = c.preface || secure != nil && secure.ConnectionState().NegotiatedProtocol == "h2"
		}
		c.setPhase(busy)
		if state == http.StateHijacked {
			c.hijacked = true
			_ = c.applyDeadline() // it fails only on a closed connection
		}
	case http.StateIdle:
		switch {
		case c.http2:
			c.since = time.Now()
			c.setPhase(idle)
		case c.unanswered.Load(): // a quick caller has begun its next request
			c.setPhase(receiving)
		default:
			c.setPhase(idle)
		}
	}
}

// repeats reports whether an HTTP/1 request follows one from the same agent so
// closely that the wait would count the two as one call. Such a request is spared
// the lookup in the table of callers, which costs a busy server 2% of its rate.
func (c *conn) repeats(agent string) bool {
	if c.began < c.notedUntil && agent == c.notedAgent {
		return true
	}
	c.notedAgent, c.notedUntil = agent, c.began+sameCall
	return false
}

func (c *conn) enter(p phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPhase(p)
}

func (c *conn) setPhase(p phase) {
	c.phase = p
	if !c.draining {
		return
	}
	c.extended = false
	switch {
	case c.http2 || p == busy:
		c.limit = time.Time{}
	case p == fresh:
		c.limit = time.Now().Add(max(idleGrace, freshGrace-time.Since(c.since)))
	case p == receiving:
		c.limit = time.Now().Add(receivingGrace)
	case p == idle:
		c.limit = time.Now().Add(idleGrace)
	}
	_ = c.applyDeadline() // it fails only on a closed connection
	c.set.notify()
}

// drain starts the time that the connection has to bring a request.
func (c *conn) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.draining {
		c.draining = true
		c.setPhase(c.phase)
	}
}

// goAway hangs up an HTTP/2 connection that has long been idle. net/http would
// give its caller a second to act on GOAWAY.
func (c *conn) goAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.http2 && c.phase == idle && time.Since(c.since) > settledAfter {
		c.limit = time.Now().Add(2 * idleGrace)
		_ = c.applyDeadline()
	}
}

func (c *conn) mayGetRequest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.http2 && c.phase != busy
}

func (c *conn) Write(p []byte) (int, error) {
	c.unanswered.Store(false)
	if c.saidAll.Load() { // only acknowledgements are left, and a failure would have net/http close the socket
		return len(p), nil
	}
	last := isGoAway(p) && c.endsWithGoAway()
	n, err := c.TCPConn.Write(p)
	if last && err == nil {
		c.saidAll.Store(true)
		_ = c.CloseWrite() // it fails only on a closed connection
	}
	return n, err
}

// isGoAway knows the frame of a graceful shutdown, whatever its last stream.
func isGoAway(p []byte) bool {
	return len(p) == 17 && string(p[:9]) == "\x00\x00\x08\x07\x00\x00\x00\x00\x00" && string(p[13:]) == "\x00\x00\x00\x00"
}

// endsWithGoAway reports whether every answer has been written before it, as on an idle connection. Closing our half then
// has the caller hang up at once. Unlike a whole close, that resets nothing that is on its way. Under TLS, no frame can be seen here.
func (c *conn) endsWithGoAway() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining && c.preface && c.phase == idle
}

// received is called with the lock held.
func (c *conn) received(data []byte) {
	c.unanswered.Store(true)
	if c.http2 || c.phase != fresh && c.phase != idle {
		return
	}
	c.preface = !c.used && bytes.HasPrefix(data, []byte("PRI "))
	c.setPhase(receiving)
	if c.secure != nil {
		go c.afterHandshake(c.secure)
		c.secure = nil
	}
}

// afterHandshake keeps a handshake from counting as half a request.
func (c *conn) afterHandshake(secure *tls.Conn) {
	_ = secure.Handshake() // joins the one that net/http has begun
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.used {
		c.since = time.Now()
		c.setPhase(fresh)
	}
}

func (c *conn) Close() error {
	defer c.set.remove(c)
	return c.TCPConn.Close()
}
