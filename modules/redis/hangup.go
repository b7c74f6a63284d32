package redis

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync/atomic"
)

// errHungUp wraps io.EOF, for which go-redis tries another connection.
var errHungUp = fmt.Errorf("the server had closed the connection: %w", io.EOF)

// A watchedConn begins no request once the server has closed it, as servers do
// with idle connections. A write that was sent there would fail with no way to
// tell that it has not run. go-redis's pool makes this check only without TLS.
type watchedConn struct {
	*tls.Conn
	answered atomic.Bool // the next Write begins a request
}

func watched(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return &watchedConn{Conn: secure}
	}
	return conn
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.answered.Store(true)
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	if c.answered.Swap(false) && hungUp(c.NetConn()) {
		return 0, errHungUp
	}
	return c.Conn.Write(p)
}
