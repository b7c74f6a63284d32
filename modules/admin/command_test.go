package admin

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/config"
)

// The addresses are only written into the request: nothing is dialled.
func TestWhoMayChangeState(t *testing.T) {
	for name, c := range map[string]struct {
		token            config.Secret
		from, to, header string
		want             int
	}{
		"loopback":              {"", "127.0.0.1", "127.0.0.1", "", http.StatusOK},
		"IPv6 loopback":         {"", "::1", "::1", "", http.StatusOK},
		"another host":          {"", "192.0.2.1", "192.0.2.2", "", http.StatusForbidden},
		"a sidecar":             {"", "127.0.0.6", "192.0.2.2", "", http.StatusForbidden},
		"a proxy":               {"", "127.0.0.1", "127.0.0.1", "X-Forwarded-For: 192.0.2.1", http.StatusForbidden},
		"a web page":            {"", "127.0.0.1", "127.0.0.1", "Origin: https://example.com", http.StatusForbidden},
		"an empty token":        {"", "192.0.2.1", "192.0.2.2", "Authorization: Bearer ", http.StatusForbidden},
		"the token":             {"s3cret", "192.0.2.1", "192.0.2.2", "Authorization: Bearer s3cret", http.StatusOK},
		"a wrong token":         {"s3cret", "192.0.2.1", "192.0.2.2", "Authorization: Bearer guess", http.StatusUnauthorized},
		"loopback, and a token": {"s3cret", "127.0.0.1", "127.0.0.1", "", http.StatusUnauthorized},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.to), Port: 8081})
		r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/withdraw", nil), httptest.NewRecorder()
		r.RemoteAddr = net.JoinHostPort(c.from, "40000")
		if key, value, ok := strings.Cut(c.header, ": "); ok {
			r.Header.Set(key, value)
		}
		ran := false
		command(c.token, says("done", func(context.Context) error { ran = true; return nil }))(w, r)
		if w.Code != c.want || ran != (c.want == http.StatusOK) {
			t.Errorf("%s: got %d, want %d; it ran: %v", name, w.Code, c.want, ran)
		}
	}
}
