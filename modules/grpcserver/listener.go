package grpcserver

import (
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A listener tracks what it accepts. GracefulStop sends no GOAWAY at all until
// every handshake is over, and gives a silent connection two minutes for that.
type listener struct {
	net.Listener // set by the start

	mu       sync.Mutex         // guards the rest, and each conn's ready
	open     map[net.Addr]*conn // by RemoteAddr, which is a pointer of the connection's own
	draining bool
}

type conn struct {
	net.Conn
	listener *listener
	accepted time.Time
	ready    bool // its handshake is over
	// framed is nil once the caller has been asked to move, and if the app has
	// given the server credentials of its own.
	framed atomic.Pointer[framedConn]
}

// Accept closes what comes during the drain: a caller sends no call before the handshake.
func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := l.add(tcp); c != nil {
			return c, nil
		}
		tcp.Close()
	}
}

func (l *listener) add(tcp net.Conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.draining {
		return nil
	}
	c := &conn{Conn: tcp, listener: l, accepted: time.Now()}
	l.open[c.RemoteAddr()] = c
	return c
}

// settledAfter spares a new connection its GOAWAY. A caller that is sent back
// here would otherwise reconnect for every call, and soon back off.
const settledAfter = time.Second

// move asks a caller to make a new connection, which may lead to another instance.
func (l *listener) move(remote net.Addr) {
	tcp, _ := remote.(*net.TCPAddr)
	l.mu.Lock()
	c := l.open[tcp]
	l.mu.Unlock()
	if c == nil || time.Since(c.accepted) < settledAfter {
		return
	}
	if framed := c.framed.Swap(nil); framed != nil {
		go framed.goAway() // a write can block
	}
}

// handshakeGrace lets a handshake end that is under way, as a caller may take
// it for done before the server does.
const handshakeGrace = 250 * time.Millisecond

// drain admits no further connection, and soon closes those with no handshake.
func (l *listener) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = true
	time.AfterFunc(handshakeGrace, func() { l.close(func(c *conn) bool { return !c.ready }) })
}

func (l *listener) cut() { l.close(func(*conn) bool { return true }) }

func (l *listener) close(which func(*conn) bool) {
	l.mu.Lock()
	doomed := slices.DeleteFunc(slices.Collect(maps.Values(l.open)), func(c *conn) bool { return !which(c) })
	l.mu.Unlock()
	for _, c := range doomed {
		c.Close()
	}
}

// SetDeadline is called with the zero time when the handshake is over.
func (c *conn) SetDeadline(t time.Time) error {
	c.listener.mu.Lock()
	c.ready = t.IsZero()
	c.listener.mu.Unlock()
	return c.Conn.SetDeadline(t)
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c.RemoteAddr())
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
