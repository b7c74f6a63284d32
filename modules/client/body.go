package client

import (
	"io"
	"net/http"
	"sync/atomic"
)

// content gives each attempt the request's body. The transport closes a body
// even if it got no connection; here that one is kept for the next attempt.
type content struct {
	request *http.Request
	taken   *atomic.Bool // whether the transport has taken request.Body over
}

func (c *content) empty() bool { return c.request.Body == nil || c.request.Body == http.NoBody }
func (c *content) spent() bool { return c.taken != nil && c.taken.Load() }

func (c *content) repeatable() bool { return !c.spent() || c.request.GetBody != nil }

func (c *content) open(connected *atomic.Bool) (io.ReadCloser, error) {
	switch {
	case c.empty():
		return c.request.Body, nil
	case c.spent():
		return c.request.GetBody()
	case c.request.GetBody != nil: // not wrapped, so that the transport sends it in one write with the header
		c.taken = new(atomic.Bool)
		c.taken.Store(true)
		return c.request.Body, nil
	}
	c.taken = connected
	return lent{c.request.Body, connected}, nil
}

// release closes the request's body, unless the transport has taken it over.
func (c *content) release() {
	if !c.spent() {
		closeBody(c.request)
	}
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}

type lent struct {
	io.ReadCloser
	connected *atomic.Bool
}

func (l lent) Close() error {
	if l.connected.Load() {
		return l.ReadCloser.Close()
	}
	return nil
}

// A body is a response's. It calls done at its end.
type body struct {
	io.ReadCloser
	done func()
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (b body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

type upgradedBody struct {
	body
	io.Writer
}
