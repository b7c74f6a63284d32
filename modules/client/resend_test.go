package client_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

// These tests are of what net/http and grpc-go send again by themselves.

// A verdict ends the first request that a frameServer gets.
type verdict func(frames *http2.Framer, stream uint32) error

func reset(code http2.ErrCode) verdict {
	return func(frames *http2.Framer, stream uint32) error { return frames.WriteRSTStream(stream, code) }
}

func goAwayBefore(frames *http2.Framer, _ uint32) error {
	return frames.WriteGoAway(0, http2.ErrCodeNo, nil)
}

func goAwayAfterAndHangUp(frames *http2.Framer, stream uint32) error {
	_ = frames.WriteGoAway(stream, http2.ErrCodeNo, nil)
	return io.EOF
}

// A frameServer speaks HTTP/2, and answers every request but the first with a success.
type frameServer struct {
	first    verdict
	arrivals atomic.Int64
}

func (s *frameServer) listen(t *testing.T, secure *tls.Config) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if secure != nil {
				conn = tls.Server(conn, secure)
			}
			go s.serve(conn)
		}
	}()
	return listener.Addr().String()
}

func (s *frameServer) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	frames := http2.NewFramer(conn, conn)
	for err := frames.WriteSettings(); err == nil; {
		var frame http2.Frame
		frame, err = frames.ReadFrame()
		if last, ok := frame.(interface{ StreamEnded() bool }); ok && last.StreamEnded() {
			err = s.answer(frames, frame.Header().StreamID)
		}
	}
}

func (s *frameServer) answer(frames *http2.Framer, stream uint32) error {
	if s.arrivals.Add(1) == 1 {
		return s.first(frames, stream)
	}
	var block bytes.Buffer
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	return frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
}

// overTLS returns a server's configuration, and the settings of a client that trusts it.
func overTLS(t *testing.T) (*tls.Config, fx.Option) {
	ca, cert, key := apptest.Certs(t)
	pair, err := tls.LoadX509KeyPair(cert, key)
	check(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}},
		fx.Options(config.Set("client.b.tls.ca_file", ca), config.Set("client.b.tls.server_name", "127.0.0.1"))
}

func withoutTLS(tr *http.Transport) {
	tr.Protocols = new(http.Protocols)
	tr.Protocols.SetUnencryptedHTTP2(true)
}

func TestOverHTTP2OnlyWhatCannotRunTwiceIsSentAgain(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	secure, trust := overTLS(t)
	for name, tc := range map[string]struct {
		method string
		first  verdict
		again  bool
	}{
		"a POST after PROTOCOL_ERROR":         {http.MethodPost, reset(http2.ErrCodeProtocol), false},
		"a PATCH after PROTOCOL_ERROR":        {http.MethodPatch, reset(http2.ErrCodeProtocol), false},
		"a POST after INTERNAL_ERROR":         {http.MethodPost, reset(http2.ErrCodeInternal), false},
		"a POST that a GOAWAY has taken":      {http.MethodPost, goAwayAfterAndHangUp, false},
		"a PUT after PROTOCOL_ERROR":          {http.MethodPut, reset(http2.ErrCodeProtocol), true},
		"a POST after REFUSED_STREAM":         {http.MethodPost, reset(http2.ErrCodeRefusedStream), true},
		"a POST that a GOAWAY has turned off": {http.MethodPost, goAwayBefore, true},
	} {
		for serverTLS, settings := range map[*tls.Config]fx.Option{secure: trust, nil: config.Adjust("client.b", withoutTLS)} {
			for _, body := range []string{"", "tea"} {
				server := &frameServer{first: tc.first}
				_, c := startCaller(t, fixed(server.listen(t, serverTLS)), settings)
				_, err := c.call(t.Context(), tc.method, body)
				if n := server.arrivals.Load(); (n == 2) != tc.again || n == 0 || (err == nil) != tc.again {
					t.Errorf("%s, body %q, TLS %t: sent %d times; error: %v", name, body, serverTLS != nil, n, err)
				}
			}
		}
	}
}

func TestAnAdjustedTransportKeepsItsChoiceOfProtocol(t *testing.T) {
	t.Parallel()
	secure, trust := overTLS(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	server.TLS, server.EnableHTTP2 = secure, true
	server.StartTLS()
	t.Cleanup(server.Close)
	for name, tc := range map[string]struct {
		adjust func(*http.Transport)
		want   string
	}{
		"nothing":           {func(*http.Transport) {}, "HTTP/2.0"},
		"ForceAttemptHTTP2": {func(tr *http.Transport) { tr.ForceAttemptHTTP2 = false }, "HTTP/1.1"},
		"TLSNextProto":      {func(tr *http.Transport) { tr.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{} }, "HTTP/1.1"},
		"Protocols": {func(tr *http.Transport) {
			tr.Protocols = new(http.Protocols)
			tr.Protocols.SetHTTP1(true)
		}, "HTTP/1.1"},
	} {
		_, c := startCaller(t, fixed(server.Listener.Addr().String()), trust, config.Adjust("client.b", tc.adjust))
		if got, err := c.call(t.Context(), http.MethodGet, ""); got != tc.want {
			t.Errorf("adjusting %s: got %q, want %s: %v", name, got, tc.want, err)
		}
	}
}

func TestAPOSTThatIsCutOffOnAReusedConnectionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, body := range []io.Reader{nil, strings.NewReader("tea")} {
		var posts atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				posts.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		t.Cleanup(server.Close)
		_, c := startCaller(t, fixed(server.Listener.Addr().String()))
		c.tally(t, http.MethodGet, 1)
		if _, err := c.send(t.Context(), http.MethodPost, body); err == nil || posts.Load() != 1 {
			t.Errorf("sent %d times; error: %v", posts.Load(), err)
		}
	}
}

func TestGRPCSendsAgainOnlyWhatTheServerDidNotTake(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		first verdict
		want  int64
	}{
		"PROTOCOL_ERROR":          {reset(http2.ErrCodeProtocol), 1},
		"a GOAWAY that takes it":  {goAwayAfterAndHangUp, 1},
		"REFUSED_STREAM":          {reset(http2.ErrCodeRefusedStream), 2},
		"a GOAWAY that leaves it": {goAwayBefore, 2},
	} {
		server := &frameServer{first: tc.first}
		_, c := startCaller(t, fixed(server.listen(t, nil)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		_, err := c.call(ctx, "gRPC", "tea")
		cancel()
		if n := server.arrivals.Load(); n != tc.want {
			t.Errorf("%s: sent %d times, want %d; error: %v", name, n, tc.want, err)
		}
	}
}

func TestAServiceConfigRepeatsOnlyWhatItsPolicyNames(t *testing.T) {
	t.Parallel()
	const policy = `"retryPolicy":{"maxAttempts":2,"initialBackoff":"0.001s","maxBackoff":"0.001s","backoffMultiplier":1,"retryableStatusCodes":["UNAVAILABLE"]}`
	for serviceConfig, want := range map[string]int64{
		`{"loadBalancingConfig":[{"round_robin":{}}]}`:                                        1,
		`{"methodConfig":[{"name":[{"service":"other.Service"}],` + policy + `}]}`:            1,
		`{"methodConfig":[{"name":[{"service":"grpc.testing.TestService"}],` + policy + `}]}`: 2,
	} {
		var arrivals atomic.Int64
		b := apptest.Start(t, provider(func(context.Context, string) (string, error) {
			arrivals.Add(1)
			return "", status.Error(codes.Unavailable, "no")
		}))
		_, c := startCaller(t, fixed(addr(b, "grpc")), config.Adjust("client.b", func(opts *[]grpc.DialOption) {
			*opts = append(*opts, grpc.WithDefaultServiceConfig(serviceConfig))
		}))
		if _, err := c.call(t.Context(), "gRPC", ""); err == nil || arrivals.Load() != want {
			t.Errorf("%s: %d attempts, want %d; error: %v", serviceConfig, arrivals.Load(), want, err)
		}
	}
}
