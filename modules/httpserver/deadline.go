package httpserver

import (
	"errors"
	"time"
)

// An alarm stands in for a connection's distant deadlines. net/http sets three
// for each request, and each would move a timer in the runtime, which costs
// throughput. The alarm moves only when it rings.
type alarm struct {
	timer *time.Timer
	at    time.Time // zero if it is not set
	off   bool      // the connection is closed
}

// near is how close a deadline has to be for the socket to get it.
const near = time.Second

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = t
	return c.applyDeadline()
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// applyDeadline is called with the lock held.
func (c *conn) applyDeadline() error {
	due := c.deadline
	if !c.limit.IsZero() && (due.IsZero() || c.limit.Before(due)) {
		due = c.limit
	}
	if !due.IsZero() && !c.alarm.off && c.ringsBy(due) {
		due = time.Time{}
	}
	if due.Equal(c.applied) && !c.alarm.off {
		return nil
	}
	c.applied = due
	return c.TCPConn.SetReadDeadline(due)
}

// ringsBy reports whether the alarm will ring by then, and sets it if that is far off.
func (c *conn) ringsBy(due time.Time) bool {
	a := &c.alarm
	if !a.at.IsZero() && !due.Before(a.at) {
		return true
	}
	if due.Before(c.accepted) { // how net/http ends a read, once for each request; spare it the clock
		return false
	}
	left := time.Until(due)
	if left <= near {
		return false
	}
	if a.at = due.Add(-near); a.timer == nil {
		a.timer = time.AfterFunc(left-near, c.ring)
	} else {
		a.timer.Reset(left - near)
	}
	return true
}

func (c *conn) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarm.at = time.Time{}
	_ = c.applyDeadline() // it fails only on a closed connection
}

func (c *conn) silence() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alarm.off = true; c.alarm.timer != nil {
		c.alarm.timer.Stop()
	}
}
