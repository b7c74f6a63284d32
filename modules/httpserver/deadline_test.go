package httpserver_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/lastcall/lastcall/config"
)

// A timeout of over a second reaches the socket by way of the alarm, and a shorter one at once.
func TestTimeoutsHangUpOnACallerThatStalls(t *testing.T) {
	for setting, stall := range map[string]func(*testing.T, *rawConn){
		"read_header_timeout": func(t *testing.T, c *rawConn) { c.send(t, "POST / HT") },
		"read_timeout": func(t *testing.T, c *rawConn) {
			c.send(t, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n")
		},
		"idle_timeout": func(t *testing.T, c *rawConn) { c.send(t, request) },
	} {
		for _, timeout := range []time.Duration{300 * time.Millisecond, 1300 * time.Millisecond} {
			t.Run(setting+" "+timeout.String(), func(t *testing.T) {
				t.Parallel()
				s := serve(t, plain, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
					config.Set("http.read_header_timeout", "1h"), config.Set("http.read_timeout", "1h"), config.Set("http.idle_timeout", "1h"),
					config.Set("http."+setting, timeout.String()))
				began := time.Now()
				c := s.dial(t)
				stall(t, c)
				_ = c.SetReadDeadline(time.Now().Add(time.Minute))
				must(io.ReadAll(c.reader))(t)
				if took := time.Since(began); took < timeout {
					t.Errorf("it hung up after %v", took)
				}
			})
		}
	}
}

func TestATimeoutThatHasBeenLiftedDoesNotEndALongRequest(t *testing.T) {
	t.Parallel()
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(2 * time.Second):
			ok(w, r)
		case <-r.Context().Done():
		}
	}, config.Set("http.read_header_timeout", "1500ms"), config.Set("http.read_timeout", "0s"))
	if got := s.post("/"); got != "ok" {
		t.Errorf("got %q", got)
	}
}
