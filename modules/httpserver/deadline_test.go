package httpserver_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/test/tier"
)

// expectHangUp reads until the server closes, which must be no sooner than least after began.
func (c *rawConn) expectHangUp(t *testing.T, began time.Time, least time.Duration) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	must(io.ReadAll(c.reader))(t)
	if took := time.Since(began); took < least {
		t.Errorf("it hung up after %v", took)
	}
}

func TestTimeoutsHangUpOnACallerThatStalls(t *testing.T) {
	const timeout = 300 * time.Millisecond
	for setting, stall := range map[string]func(*testing.T, *rawConn){
		"read_header_timeout": func(t *testing.T, c *rawConn) { c.send(t, "POST / HT") },
		"read_timeout": func(t *testing.T, c *rawConn) {
			c.send(t, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n")
		},
		"idle_timeout": func(t *testing.T, c *rawConn) { c.send(t, request) },
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			s := serve(t, plain, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
				config.Set("http.read_header_timeout", "1h"), config.Set("http.read_timeout", "1h"), config.Set("http.idle_timeout", "1h"),
				config.Set("http."+setting, timeout.String()))
			began := time.Now()
			c := s.dial(t)
			stall(t, c)
			c.expectHangUp(t, began, timeout)
		})
	}
}

func TestATimeoutThatHasBeenLiftedDoesNotEndALongRequest(t *testing.T) {
	tier.Slow(t)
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

func TestAnIdleConnectionOutlastsTheTimeoutOfItsLastHeader(t *testing.T) {
	tier.Slow(t)
	const header, idle = time.Second, 3 * time.Second
	for _, p := range protocols[:2] {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, p, ok, config.Set("http.read_header_timeout", header.String()), config.Set("http.idle_timeout", idle.String())).dial(t)
			began := time.Now()
			c.send(t, request)
			c.answer(t)
			c.expectHangUp(t, began, idle)
		})
	}
}

func TestAWriteTimeoutEndsAnAnswerThatNobodyReads(t *testing.T) {
	t.Parallel()
	failed := make(chan error, 1)
	s := serve(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for err == nil {
			_, err = w.Write(make([]byte, 1<<16))
		}
		failed <- err
	}, config.Set("http.write_timeout", "100ms"))
	s.dial(t).send(t, request)
	if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// io.Copy reads the socket itself, by way of WriteTo.
func TestAHijackerThatCopiesHasItsOwnDeadlineAndNoOther(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const header, own = time.Second, 500 * time.Millisecond
	ended := make(chan error, 1)
	s := serve(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		c, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer c.Close()
		timer := time.AfterFunc(header+own, func() { _ = c.SetReadDeadline(time.Now().Add(own)) })
		_, err = io.Copy(io.Discard, c)
		if timer.Stop() {
			err = errors.New("the header's timeout was still set")
		}
		ended <- err
	}, config.Set("http.read_header_timeout", header.String()))
	s.dial(t).send(t, request)
	if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
