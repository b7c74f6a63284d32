package httpserver

import (
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	backlogQuiet = time.Millisecond       // with no connection for this long, the backlog is empty
	backlogLimit = 250 * time.Millisecond // callers that never pause cannot keep the port open
)

// A listener tracks what it accepts, and empties the kernel's backlog before it
// closes: closing would reset connections that callers have already written to.
type listener struct {
	*net.TCPListener
	conns    *connSet
	draining atomic.Bool
	closeBy  time.Time // only Accept uses it
}

func newListener(tcp *net.TCPListener) *listener {
	return &listener{TCPListener: tcp, conns: &connSet{open: map[*conn]struct{}{}, changed: make(chan struct{}, 1)}}
}

// drain makes Accept return net.ErrClosed once the backlog is empty.
func (l *listener) drain() {
	l.draining.Store(true)
	_ = l.SetDeadline(time.Now()) // wakes Accept; it fails only if that has ended
}

func (l *listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	// A deadline that has passed fails Accept before it looks. The one set by
	// drain may overwrite ours once, so it takes two timeouts in a row.
	for range 2 {
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		_ = l.SetDeadline(time.Now().Add(backlogQuiet))
		tcp, err = l.AcceptTCP()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	if l.draining.Load() {
		if l.closeBy.IsZero() {
			l.closeBy = time.Now().Add(backlogLimit)
		} else if time.Now().After(l.closeBy) {
			l.Close()
		}
	}
	return l.conns.add(tcp), nil
}

// A connSet holds the open connections, hijacked ones too.
type connSet struct {
	mu      sync.Mutex
	open    map[*conn]struct{}
	changed chan struct{} // gets a token when a draining connection changes or closes
}

func (s *connSet) add(tcp *net.TCPConn) *conn {
	now := time.Now()
	c := &conn{TCPConn: tcp, set: s, accepted: now, since: now}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
	return c
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	delete(s.open, c)
	s.mu.Unlock()
	s.notify()
}

func (s *connSet) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *connSet) list() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

func (s *connSet) has(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.open[c]
	return ok
}

func (s *connSet) each(f func(*conn)) {
	for _, c := range s.list() {
		f(c)
	}
}

// waitUntilNone returns after a pass in which no open connection matched.
// Only one goroutine may wait.
func (s *connSet) waitUntilNone(matches func(*conn) bool) {
	for waited := true; waited; {
		waited = false
		for _, c := range s.list() {
			for s.has(c) && matches(c) {
				<-s.changed
				waited = true
			}
		}
	}
}
