// Package front holds a service's port while its processes come and go behind it.
//
// It passes plain HTTP on by the request, so that a caller's kept-alive connection reaches the
// new process at once and is never closed under it. It passes gRPC and TLS on by the connection.
package front

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Front listens on loopback. It is safe for concurrent use.
type Front struct {
	listener net.Listener
	http     *http.Server // nil if it passes on connections only
	plain    chan net.Conn
	closed   chan struct{}
	close    func()

	mu     sync.Mutex
	target *target
	known  chan struct{} // closed by the first Move
}

// A target is one process.
type target struct {
	addr string // "" while none runs
	transports
	sending sync.WaitGroup // what has chosen it, and not reached it yet
}

// Open listens on the port of addr or, if that is taken, on a free one. Callers wait until the first Move.
func Open(addr string, speaksHTTP bool) (*Front, error) {
	_, port, _ := net.SplitHostPort(addr) // the service reports a bad one
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	f := &Front{listener: l, plain: make(chan net.Conn), closed: make(chan struct{}), known: make(chan struct{})}
	f.close = sync.OnceFunc(func() { close(f.closed) })
	if speaksHTTP {
		f.serveHTTP()
	}
	go f.accept()
	return f, nil
}

// Addr is where it listens.
func (f *Front) Addr() string { return f.listener.Addr().String() }

// Move sends what comes from now on to addr, or for "" refuses it. It returns once the process before can be told to stop.
func (f *Front) Move(addr string) {
	f.mu.Lock()
	old := f.target
	f.target = &target{addr: addr, transports: newTransports()}
	f.mu.Unlock()
	if old == nil {
		close(f.known)
		return
	}
	sent := make(chan struct{})
	go func() {
		old.sending.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(2 * time.Second): // it is frozen
	}
}

// choose returns the target, or nil. The caller owes a call of its sending.Done.
func (f *Front) choose() *target {
	select {
	case <-f.known:
	case <-f.closed:
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.target.addr == "" {
		return nil
	}
	f.target.sending.Add(1)
	return f.target
}

// Close frees the port, and gives answers that are on their way a moment.
func (f *Front) Close() {
	f.listener.Close()
	f.close()
	if f.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		_ = f.http.Shutdown(ctx) // Close ends the rest
		f.http.Close()
	}
}

func (f *Front) accept() {
	for {
		conn, err := f.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // too many files are open, say
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go f.sort(peeked{conn, bufio.NewReader(conn)})
	}
}

// peeked is a connection whose first bytes can be looked at.
type peeked struct {
	net.Conn
	in *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.in.Read(b) }

// CloseWrite lets net/http end a connection without a reset.
func (p peeked) CloseWrite() error { return p.Conn.(*net.TCPConn).CloseWrite() }

func (f *Front) sort(conn peeked) {
	const tlsHandshake = 0x16
	if f.http == nil {
		f.pipe(conn)
		return
	}
	if first, err := conn.in.Peek(1); err == nil && first[0] == tlsHandshake {
		f.pipe(conn)
		return
	}
	select {
	case f.plain <- conn:
	case <-f.closed:
		conn.Close()
	}
}

func (f *Front) pipe(caller peeked) {
	defer caller.Close()
	to := f.choose()
	if to == nil {
		return
	}
	server, err := net.Dial("tcp", to.addr)
	to.sending.Done()
	if err != nil {
		return
	}
	defer server.Close()
	go func() { // either side's error is the end of that side
		_, _ = io.Copy(server, caller)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(caller, server)
}
