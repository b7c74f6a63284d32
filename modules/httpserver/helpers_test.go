package httpserver_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

// A protocol is one way to reach the server.
type protocol struct {
	name          string
	secure, http2 bool
}

var (
	plain     = protocol{"HTTP1", false, false}
	protocols = []protocol{plain, {"HTTP1 over TLS", true, false}, {"unencrypted HTTP2", false, true}, {"HTTP2 over TLS", true, true}}
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

type service struct {
	*apptest.App
	addr, url string
	tls       *tls.Config
	client    *http.Client
}

func serve(t testing.TB, p protocol, handler http.HandlerFunc, opts ...fx.Option) *service {
	t.Helper()
	s := &service{url: "http://"}
	if p.secure {
		ca, cert, key := apptest.Certs(t)
		opts = append(opts, config.Set("http.tls.cert_file", cert), config.Set("http.tls.key_file", key))
		s.url, s.tls = "https://", must(config.TLS{CAFile: ca}.Client())(t)
	}
	s.App = apptest.Start(t, httpserver.Module(), fx.Provide(func() http.Handler { return handler }), fx.Options(opts...))
	s.addr = s.Container.Addr("http").String()
	s.url += s.addr
	s.client = newClient(t, p, s.tls)
	return s
}

func newClient(t testing.TB, p protocol, secure *tls.Config) *http.Client {
	transport := &http.Transport{TLSClientConfig: secure.Clone(), Protocols: new(http.Protocols), MaxIdleConnsPerHost: 100}
	transport.Protocols.SetHTTP1(!p.http2)
	transport.Protocols.SetHTTP2(p.http2)
	transport.Protocols.SetUnencryptedHTTP2(p.http2)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func ok(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

// post returns the body of the answer, or else the error.
func (s *service) post(path string) string {
	resp, err := s.client.Post(s.url+path, "text/plain", nil)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func later[T any](f func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- f() }()
	return result
}

func (s *service) beginStop() <-chan lifecycle.Report {
	done := later(func() lifecycle.Report {
		report, _ := s.Halt()
		return report
	})
	<-s.Container.Stopping()
	return done
}

func (s *service) awaitClosedPort(t *testing.T) {
	t.Helper()
	apptest.Eventually(t, "the port to close", func() bool {
		c, err := net.Dial("tcp", s.addr)
		if err == nil {
			c.Close()
		}
		return err != nil
	})
}

func expectClean(t testing.TB, report lifecycle.Report) {
	t.Helper()
	if !report.Clean() {
		t.Errorf("the stop was not clean: %+v", report)
	}
}

// A rawConn speaks HTTP/1.1 by hand.
type rawConn struct {
	net.Conn
	reader *bufio.Reader
}

const request = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 0\r\n\r\n"

func (s *service) dial(t *testing.T) *rawConn {
	t.Helper()
	var c net.Conn
	if s.tls != nil {
		c = must(tls.Dial("tcp", s.addr, s.tls))(t)
	} else {
		c = must(net.Dial("tcp", s.addr))(t)
	}
	t.Cleanup(func() { c.Close() })
	return &rawConn{c, bufio.NewReader(c)}
}

func (c *rawConn) send(t *testing.T, text string) {
	t.Helper()
	must(io.WriteString(c, text))(t)
}

// answer reads a 200, and reports whether it asked to close the connection.
func (c *rawConn) answer(t *testing.T) (closing bool) {
	t.Helper()
	resp, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body := must(io.ReadAll(resp.Body))(t); resp.StatusCode != http.StatusOK {
		t.Errorf("got %s: %s", resp.Status, body)
	}
	return resp.Close
}
