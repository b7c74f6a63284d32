package grpcserver

import (
	"bytes"
	"math"
	"net"
	"sync"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/credentials"
)

// A framedConn is the HTTP/2 side of a connection, above any TLS. It can ask the
// caller to move, which grpc-go does only for all connections at once, as it
// closes the port.
//
// It does so with the GOAWAY that begins a graceful shutdown (RFC 9113, 6.8). That
// refuses no stream, so the server need not know of it: the caller sends new
// calls on a new connection, and closes this one when its calls are over.
type framedConn struct {
	net.Conn

	mu      sync.Mutex // held during a write
	header  []byte     // of the frame that is being written, until it is whole
	payload int        // bytes of that frame that are still to come
	inBlock bool       // a block of headers goes on in the next frame, and nothing may come between
	wanted  bool
	sent    bool
}

const frameHeaderLen = 9

// goAway sends GOAWAY once, as soon as no frame is half written.
func (c *framedConn) goAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = true
	_ = c.sendIfDue() // the server's next write fails too
}

func (c *framedConn) sendIfDue() error {
	if !c.wanted || c.sent || len(c.header) > 0 || c.payload > 0 || c.inBlock {
		return nil
	}
	c.sent = true
	return http2.NewFramer(c.Conn, nil).WriteGoAway(math.MaxInt32, http2.ErrCodeNo, nil)
}

func (c *framedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.follow(p)
	n, err := c.Conn.Write(p)
	if err == nil {
		err = c.sendIfDue()
	}
	return n, err
}

// follow keeps track of where the server's frames begin and end.
func (c *framedConn) follow(p []byte) {
	for len(p) > 0 {
		if c.payload > 0 {
			n := min(c.payload, len(p))
			c.payload, p = c.payload-n, p[n:]
			continue
		}
		n := min(frameHeaderLen-len(c.header), len(p))
		c.header, p = append(c.header, p[:n]...), p[n:]
		if len(c.header) < frameHeaderLen {
			return
		}
		frame, _ := http2.ReadFrameHeader(bytes.NewReader(c.header)) // it has all its bytes
		c.header, c.payload = c.header[:0], int(frame.Length)
		switch frame.Type {
		case http2.FrameHeaders, http2.FrameContinuation:
			c.inBlock = !frame.Flags.Has(http2.FlagHeadersEndHeaders)
		case http2.FrameGoAway: // a later one may not name a higher stream
			c.sent = true
		}
	}
}

// framing puts a framedConn above each handshake.
type framing struct {
	credentials.TransportCredentials
}

func (f framing) Clone() credentials.TransportCredentials {
	return framing{f.TransportCredentials.Clone()}
}

func (f framing) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	plain, info, err := f.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if info.AuthType() == "insecure" { // interceptors may take any AuthInfo for a sign of TLS
		info = nil
	}
	framed := &framedConn{Conn: plain}
	if accepted, ours := raw.(*conn); ours { // the app can serve on a listener of its own too
		accepted.framed.Store(framed)
	}
	return framed, info, nil
}
