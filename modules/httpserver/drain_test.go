package httpserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/fx"
	"golang.org/x/net/http2"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

// registry holds the stop at its first step, until release is called.
func registry() (option fx.Option, release func()) {
	gate := make(chan struct{})
	return fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "registry", Stage: lifecycle.Registry, OnStop: func(context.Context) error {
			<-gate
			return nil
		}})
	}), func() { close(gate) }
}

func TestARequestInFlightFinishesBeforeTheStoresClose(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		var closed atomic.Bool
		entered, gate := make(chan struct{}), make(chan struct{})
		s := serve(t, p, func(w http.ResponseWriter, r *http.Request) {
			close(entered)
			<-gate
			fmt.Fprint(w, r.ProtoMajor == 2, r.Context().Err(), closed.Load(), strings.Repeat(".", 1<<20))
		}, fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error {
				closed.Store(true)
				return nil
			}})
		}))
		answer := later(func() string { return s.post("/") })
		<-entered
		stopped := s.beginStop()
		s.awaitClosedPort(t)
		close(gate)
		if got, want := <-answer, fmt.Sprint(p.http2, nil, false, strings.Repeat(".", 1<<20)); got != want {
			t.Errorf("got %d bytes, %.100s; want %.100s", len(got), got, want)
		}
		report := <-stopped
		if step, _ := report.Step("http"); step.Finished != 1 || !report.Clean() {
			t.Errorf("got %+v", report)
		}
	})
}

func TestAHandlerWhoseCallerHasGoneIsAwaited(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		ctx, hangUp := context.WithCancel(t.Context())
		var done atomic.Bool
		s := serve(t, p, func(_ http.ResponseWriter, r *http.Request) {
			hangUp()
			<-lifecycle.Stopping(r.Context())
			time.Sleep(100 * time.Millisecond) // long enough for a stop that does not wait to get ahead
			done.Store(true)
		})
		if resp, err := s.client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil))(t)); err == nil {
			resp.Body.Close()
			t.Fatal("the request was not cancelled")
		}
		if expectClean(t, <-s.beginStop()); !done.Load() {
			t.Error("the stop ended before the handler")
		}
	})
}

func TestDuringTheWaitRequestsSucceedAndConnectionsAreAskedToMove(t *testing.T) {
	hold, release := registry()
	s := serve(t, plain, ok, hold)
	kept := s.dial(t)
	if kept.send(t, request); kept.answer(t) {
		t.Error("asked to close before the stop")
	}
	stopped := s.beginStop()
	for _, c := range []*rawConn{kept, s.dial(t)} {
		if c.send(t, request); !c.answer(t) {
			t.Error("not asked to close during the stop")
		}
	}
	release()
	expectClean(t, <-stopped)
}

func TestCallersThatKeepSendingForFourSecondsLoseNothing(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok, config.Set("shutdown.wait.min", "2s"), config.Set("shutdown.wait.quiet", "1s"), config.Set("shutdown.wait.max", "10s"))
		var sent atomic.Int64
		var last atomic.Pointer[time.Time]
		var callers sync.WaitGroup
		lag, noticed := context.WithCancel(t.Context())
		defer noticed()
		for range 4 {
			callers.Go(func() {
				for pace := time.Tick(20 * time.Millisecond); lag.Err() == nil; <-pace {
					last.Store(new(time.Now()))
					sent.Add(1)
					if got := s.post("/"); got != "ok" {
						t.Error(got)
						return
					}
				}
			})
		}
		apptest.Eventually(t, "load", func() bool { return sent.Load() > 20 })
		stopped := s.beginStop()
		time.AfterFunc(4*time.Second, noticed)
		callers.Wait()
		report := <-stopped
		wait, _ := report.Step("wait")
		// An empty note says that quiet ended it, and not the maximum.
		if quiet := report.Began.Add(wait.Start + wait.Duration).Sub(*last.Load()); quiet < 950*time.Millisecond || wait.Note != "" || !report.Clean() {
			t.Errorf("the wait ended %s after the last request: %+v", quiet, report)
		}
	})
}

func TestProbesDoNotProlongTheWait(t *testing.T) {
	s := serve(t, plain, ok, config.Set("shutdown.wait.quiet", "300ms"), config.Set("shutdown.wait.max", "20s"))
	kubelet := must(http.NewRequest(http.MethodGet, s.url+"/custom", nil))(t)
	kubelet.Header.Set("User-Agent", "kube-probe/1.34")
	stopped := s.beginStop()
	for s.post("/healthz") == "ok" {
		if resp, err := s.client.Do(kubelet); err == nil {
			resp.Body.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	if wait, _ := (<-stopped).Step("wait"); wait.Duration >= 20*time.Second || wait.Note != "" {
		t.Errorf("got %+v", wait)
	}
}

func TestHalfARequestOnAKeptAliveConnectionIsAnswered(t *testing.T) {
	for _, p := range protocols[:2] {
		s := serve(t, p, ok)
		c := s.dial(t)
		c.send(t, request)
		c.answer(t)
		c.send(t, request[:10])
		stopped := s.beginStop()
		s.awaitClosedPort(t)
		time.Sleep(50 * time.Millisecond) // past the time that an idle connection gets
		c.send(t, request[10:])
		c.answer(t)
		expectClean(t, <-stopped)
	}
}

func TestAPipelinedRequestKeepsALiveContext(t *testing.T) {
	var requests atomic.Int32
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			<-lifecycle.Stopping(r.Context())
			time.Sleep(100 * time.Millisecond) // past the time that an idle connection gets
		}
		if r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c := s.dial(t)
	c.send(t, request+request)
	c.answer(t)
	stopped := s.beginStop()
	c.answer(t)
	expectClean(t, <-stopped)
}

func TestConnectionsInTheBacklogAreServed(t *testing.T) {
	s := serve(t, plain, ok, config.Adjust("http", func(server *http.Server) {
		server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			<-lifecycle.Stopping(ctx) // holds up the accept loop until the drain
			return ctx
		}
	}))
	var conns []*rawConn
	for i := range 50 {
		conns = append(conns, s.dial(t))
		conns[i].send(t, request)
	}
	stopped := s.beginStop()
	for _, c := range conns {
		c.answer(t)
	}
	expectClean(t, <-stopped)
}

func TestSilentConnectionsDoNotHoldUpTheStop(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok, config.Set("http.read_header_timeout", "1h"), config.Set("http.idle_timeout", "1h"))
		defer must(net.Dial("tcp", s.addr))(t).Close()
		s.dial(t)
		s.dial(t).send(t, request[:10])
		if p.secure {
			s.tls.NextProtos = []string{"h2"}
		}
		s.dial(t).send(t, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00") // deaf to GOAWAY
		if got := s.post("/"); got != "ok" {
			t.Fatal(got)
		}
		expectClean(t, <-s.beginStop())
	})
}

func TestAnEventStreamIsToldAndEndsCleanly(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		streaming := make(chan struct{})
		s := serve(t, p, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "data: hello\n\n")
			w.(http.Flusher).Flush()
			close(streaming)
			<-lifecycle.Stopping(r.Context())
			fmt.Fprint(w, "data: goodbye\n\n")
		})
		events := later(func() string { return s.post("/") })
		<-streaming
		expectClean(t, <-s.beginStop())
		if got := <-events; got != "data: hello\n\ndata: goodbye\n\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAWebSocketThatOutlivesItsHandlerIsToldAndAwaited(t *testing.T) {
	var told atomic.Bool
	hold, release := registry()
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		go func() {
			<-lifecycle.Stopping(r.Context())
			time.Sleep(100 * time.Millisecond) // long enough for a stop that does not wait to get ahead
			told.Store(true)
			_ = ws.Close(websocket.StatusGoingAway, "restarting")
		}()
	}, hold)
	stopped := s.beginStop()                              // the handshake must work during the wait too
	ws, _, err := websocket.Dial(t.Context(), s.url, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	ended := later(func() error { _, _, err := ws.Read(t.Context()); return err })
	release()
	if expectClean(t, <-stopped); !told.Load() {
		t.Error("the stop did not wait")
	}
	if err := <-ended; websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the caller got %v", err)
	}
}

func TestAHandlerThatOverrunsIsCancelledAndItsCallerSeesAFailure(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		entered, cancelled := make(chan struct{}), make(chan struct{})
		s := serve(t, p, func(_ http.ResponseWriter, r *http.Request) {
			close(entered)
			<-r.Context().Done()
			close(cancelled)
		}, config.Set("shutdown.timeout", "2s"))
		answer := later(func() string { return s.post("/") })
		<-entered
		if step, _ := (<-s.beginStop()).Step("http"); step.Outcome == lifecycle.OK || step.Abandoned != 1 {
			t.Errorf("got %+v", step)
		}
		if <-cancelled; <-answer == "" {
			t.Error("the caller got an empty 200")
		}
	})
}

func TestAWithdrawnReplicaServesAndAsksConnectionsToMove(t *testing.T) {
	s := serve(t, plain, ok)
	for _, change := range []func(context.Context) error{s.Container.Withdraw, s.Container.Restore} {
		must(0, change(t.Context()))(t)
		c := s.dial(t)
		if c.send(t, request); c.answer(t) != s.Container.Withdrawn() {
			t.Errorf("wrong Connection header; withdrawn: %v", s.Container.Withdrawn())
		}
	}
}

// The caller is slow to read a large answer, and goes on sending, which a closed socket would answer with a reset.
func TestEndingAnIdleHTTP2ConnectionLosesNoUnreadAnswer(t *testing.T) {
	t.Parallel()
	const size = 60_000
	s := serve(t, protocols[2], func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) })
	conn := s.dial(t)
	must(io.WriteString(conn, http2.ClientPreface))(t)
	frames := http2.NewFramer(conn, conn)
	must(0, frames.WriteSettings())(t)
	get := []byte{0x82, 0x86, 0x84, 0x01, 1, 'x'} // GET, http, / and the host x, in HPACK
	must(0, frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: get, EndStream: true, EndHeaders: true}))(t)
	got := 0
	for got == 0 {
		if data, ok := must(frames.ReadFrame())(t).(*http2.DataFrame); ok {
			got = len(data.Data())
		}
	}
	time.Sleep(100 * time.Millisecond) // the rest is written meanwhile
	stopped := s.beginStop()
	s.awaitClosedPort(t)
	wentAway := false
	for frame, err := frames.ReadFrame(); !errors.Is(err, io.EOF); frame, err = frames.ReadFrame() {
		switch f := must(frame, err)(t).(type) {
		case *http2.DataFrame:
			got += len(f.Data())
			must(0, frames.WritePing(false, [8]byte{}))(t)
		case *http2.GoAwayFrame:
			wentAway = true
		}
	}
	if got != size || !wentAway {
		t.Errorf("got %d bytes; GOAWAY: %t", got, wentAway)
	}
	conn.Close()
	expectClean(t, <-stopped)
}
