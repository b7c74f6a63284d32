package front_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/lastcall/lastcall/internal/cmd/dev/front"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, server *httptest.Server) *front.Front {
	f := must(front.Open(":0", true))
	f.Move(server.Listener.Addr().String())
	t.Cleanup(server.Close)
	t.Cleanup(f.Close)
	return f
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func TestAKeptAliveConnectionReachesTheNewProcessAtOnce(t *testing.T) {
	f, next := open(t, httptest.NewServer(says("old"))), httptest.NewServer(says("new"))
	defer next.Close()
	conn := must(net.Dial("tcp", f.Addr()))
	defer conn.Close()
	answers := bufio.NewReader(conn)
	for _, step := range []struct{ want, then string }{{"old", next.Listener.Addr().String()}, {"new", ""}, {"not running", ""}} {
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		resp := must(http.ReadResponse(answers, nil)) //nolint:bodyclose // it does not see through must
		if got := string(must(io.ReadAll(resp.Body))); !strings.Contains(got, step.want) {
			t.Errorf("got %q, want %q", got, step.want)
		}
		resp.Body.Close()
		f.Move(step.then)
	}
}

func TestTheServiceSeesARequestAsItWasSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, r.Host, r.RequestURI, r.Header) }))
	f := open(t, server)
	for _, headers := range []string{"", "X-Forwarded-For: 192.0.2.1\r\nUser-Agent: me\r\n"} {
		var seen []string
		for _, addr := range []string{f.Addr(), server.Listener.Addr().String()} {
			conn := must(net.Dial("tcp", addr))
			fmt.Fprint(conn, "GET /a%2Fb//c?x=1;y=%zz HTTP/1.1\r\nHost: shop\r\n"+headers+"\r\n")
			resp := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // it does not see through must
			seen = append(seen, string(must(io.ReadAll(resp.Body))))
			resp.Body.Close()
			conn.Close()
		}
		if seen[0] != seen[1] {
			t.Errorf("through the front, and without:\n%s\n%s", seen[0], seen[1])
		}
	}
}

func TestTLSStreamsAndWebSocketsPass(t *testing.T) {
	secure := httptest.NewTLSServer(says("secret"))
	resp := must(secure.Client().Get("https://" + open(t, secure).Addr())) //nolint:bodyclose // it does not see through must
	if got := string(must(io.ReadAll(resp.Body))); got != "secret" {
		t.Errorf("over TLS: %q", got)
	}
	resp.Body.Close()

	f := open(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/socket" {
			socket := must(websocket.Accept(w, r, nil))
			_ = socket.Write(context.Background(), websocket.MessageText, []byte("hello"))
			_ = socket.CloseNow()
			return
		}
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})))
	resp = must(http.Get("http://" + f.Addr())) //nolint:bodyclose // it does not see through must
	if got := must(bufio.NewReader(resp.Body).ReadString('\n')); got != "first\n" {
		t.Errorf("from a stream: %q", got)
	}
	resp.Body.Close()
	socket, _, err := websocket.Dial(t.Context(), "ws://"+f.Addr()+"/socket", nil) //nolint:bodyclose // the library closes it
	defer func() { _ = must(socket, err).CloseNow() }()
	if _, got, err := socket.Read(t.Context()); string(got) != "hello" {
		t.Errorf("from a WebSocket: %q, %v", got, err)
	}
}

func TestTheConfiguredPortIsKeptButMovedToLoopback(t *testing.T) {
	for range 10 { // another process may take the port between the two binds, but not every time
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		l.Close()
		f := must(front.Open(strings.Replace(l.Addr().String(), "127.0.0.1", "0.0.0.0", 1), false))
		if f.Close(); f.Addr() == l.Addr().String() {
			return
		}
	}
	t.Error("a free port was never kept")
}
