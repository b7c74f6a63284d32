package drill

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// httpCalls is the protocol for HTTP/1.1. It keeps connections itself because
// an http.Transport sends some requests again when a kept-alive connection
// fails, which would hide the very loss that a drill looks for.
type httpCalls struct {
	requests []Request
	agent    string
	dialer   http.Transport

	mu   sync.Mutex
	idle map[*replica][]*http.ClientConn
}

func newHTTPCalls(requests []Request, agent string) *httpCalls {
	return &httpCalls{requests: requests, agent: agent, idle: map[*replica][]*http.ClientConn{}}
}

func (h *httpCalls) call(ctx context.Context, r *replica, n int, id id) (bool, error) {
	pattern := h.requests[n%len(h.requests)]
	req, err := pattern.build(ctx, r.addr, id)
	if err != nil {
		return false, err
	}
	req.Header.Set("User-Agent", strings.TrimSpace(req.UserAgent()+" "+h.agent))
	conn, err := h.take(ctx, r)
	if err != nil {
		return false, err
	}
	defer h.keep(r, conn)
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	start, err := io.ReadAll(io.LimitReader(resp.Body, 200))
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	if err == nil && !pattern.accepts(resp.StatusCode) {
		err = rejection{
			kind:   fmt.Sprint("status ", resp.StatusCode),
			detail: fmt.Sprintf("%s %s answered %d %q", pattern.Method, req.URL.Path, resp.StatusCode, strings.TrimSpace(string(start))),
		}
	}
	return pattern.leavesWork(), err
}

func (r Request) build(ctx context.Context, addr string, id id) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, "http://"+addr+id.fill(r.Path), strings.NewReader(id.fill(r.Body)))
	if err != nil {
		return nil, err
	}
	for name, value := range r.Headers {
		req.Header.Set(name, id.fill(value))
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return req, nil
}

func (r Request) accepts(status int) bool {
	return status == r.Status || r.Status == 0 && status/100 == 2
}

// take returns the connection that was used last, if it is still open, or a new one.
func (h *httpCalls) take(ctx context.Context, r *replica) (*http.ClientConn, error) {
	h.mu.Lock()
	for len(h.idle[r]) > 0 {
		last := len(h.idle[r]) - 1
		conn := h.idle[r][last]
		h.idle[r] = h.idle[r][:last]
		if conn.Reserve() == nil {
			h.mu.Unlock()
			return conn, nil
		}
		conn.Close()
	}
	h.mu.Unlock()
	return h.dialer.NewClientConn(ctx, "http", r.addr)
}

func (h *httpCalls) keep(r *replica, conn *http.ClientConn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle[r] = append(h.idle[r], conn)
}

func (h *httpCalls) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, conns := range h.idle {
		for _, conn := range conns {
			conn.Close()
		}
	}
}
