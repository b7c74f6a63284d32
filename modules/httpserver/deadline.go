package httpserver

import (
	"errors"
	"os"
	"time"
)

// net/http sets a connection's deadlines seven times for each request, and
// passing them all to the socket costs throughput. So the socket gets a read
// deadline only during a read, and keeps one that is too early until it passes.

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	c.deadline = t
	err := c.applyDeadline()
	c.mu.Unlock()
	return err
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	if t.IsZero() && !c.timedWrites.Load() {
		return nil
	}
	c.timedWrites.Store(true)
	return c.TCPConn.SetWriteDeadline(t)
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) Read(p []byte) (int, error) {
	if !c.beginRead() {
		return 0, os.ErrDeadlineExceeded
	}
	n, err := c.TCPConn.Read(p)
	for errors.Is(err, os.ErrDeadlineExceeded) && c.extend() {
		n, err = c.TCPConn.Read(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers--; n > 0 {
		c.received(p[:n])
	}
	return n, err
}

// beginRead reports whether the read has any time.
func (c *conn) beginRead() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.hijacked && c.interrupts(c.deadline) {
		return false
	}
	c.readers++
	_ = c.applyDeadline() // it fails only on a closed connection, and then so does the read
	return true
}

// extend reports whether a read that has timed out gets more time. It has one
// more look after the drain's limit: a deadline that has passed fails a read
// before it looks, and a busy process may not have looked yet.
func (c *conn) extend() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !c.limit.IsZero() && !now.Before(c.limit) && !c.extended {
		c.extended, c.limit = true, now.Add(idleGrace)
	}
	return sooner(now, c.due()) && c.setSocket(c.due()) == nil
}

// The rest are called with the lock held.

func (c *conn) due() time.Time {
	if sooner(c.limit, c.deadline) {
		return c.limit
	}
	return c.deadline
}

func (c *conn) applyDeadline() error {
	// A hijacker can read past Read, as io.Copy does, so its deadlines are exact.
	if c.hijacked || c.readers > 0 && (sooner(c.due(), c.applied) || c.interrupts(c.applied)) {
		return c.setSocket(c.due())
	}
	return nil
}

func (c *conn) setSocket(t time.Time) error {
	c.applied = t
	return c.TCPConn.SetReadDeadline(t)
}

// interrupts reports, without the clock, whether t is a time long past, with
// which net/http ends a read once for each request.
func (c *conn) interrupts(t time.Time) bool { return sooner(t, c.accepted) }

// sooner compares deadlines, of which the zero one never comes.
func sooner(a, b time.Time) bool { return !a.IsZero() && (b.IsZero() || a.Before(b)) }
