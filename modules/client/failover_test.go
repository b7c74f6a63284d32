package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
	"github.com/lastcall/lastcall/test/tier"
)

// nobody is an address at which nothing listens.
const nobody = "127.0.0.1:1"

func TestARefusedConnectionFailsOverEvenWithABodyThatCannotBeRewound(t *testing.T) {
	t.Parallel()
	b := apptest.Start(t, provider(func(_ context.Context, text string) (string, error) { return text, nil }))
	for range 20 { // a new client has not learnt to avoid the address
		_, c := startCaller(t, fixed(nobody, addr(b, "http")))
		if got, err := c.send(t.Context(), http.MethodPost, iotest.OneByteReader(strings.NewReader("tea"))); got != "tea" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	_, c := startCaller(t, fixed(nobody, addr(b, "grpc")))
	c.tally(t, "gRPC", 20)
}

func TestOverHTTPOnlyWhatCannotRunTwiceIsRepeated(t *testing.T) {
	t.Parallel()
	hangUp := func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
	fail := func(code int) func(http.ResponseWriter) { return func(w http.ResponseWriter) { w.WriteHeader(code) } }
	for name, tc := range map[string]struct {
		method string
		answer func(http.ResponseWriter)
		want   int64
	}{
		"a POST that was cut off":     {http.MethodPost, hangUp, 1},
		"a PUT that was cut off":      {http.MethodPut, hangUp, 3},
		"a POST that got 503":         {http.MethodPost, fail(http.StatusServiceUnavailable), 1},
		"a PUT that got 503":          {http.MethodPut, fail(http.StatusServiceUnavailable), 3},
		"a PUT that got 500":          {http.MethodPut, fail(http.StatusInternalServerError), 1},
		"a POST that was turned away": {http.MethodPost, httpserver.TurnAway, 3},
	} {
		var arrivals [4]atomic.Int64
		var addrs []string
		for i := range arrivals {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) == "tea" {
					arrivals[i].Add(1)
				}
				tc.answer(w)
			}))
			t.Cleanup(server.Close)
			addrs = append(addrs, server.Listener.Addr().String())
		}
		_, c := startCaller(t, fixed(addrs...))
		_, err := c.call(t.Context(), tc.method, "tea")
		var reached int64
		for i := range arrivals {
			if arrivals[i].Load() > 1 {
				t.Errorf("%s went to one instance twice", name)
			}
			reached += arrivals[i].Load()
		}
		if err == nil || reached != tc.want {
			t.Errorf("%s reached %d instances, want %d; error: %v", name, reached, tc.want, err)
		}
	}
}

func TestOverGRPCOnlyWhatCannotRunTwiceIsRepeated(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	fail := func(code codes.Code) func(context.Context) error {
		return func(context.Context) error { return status.Error(code, "no") }
	}
	idempotent := config.Set("client.b.idempotent_methods", rpctest.Method)
	for name, tc := range map[string]struct {
		answer func(context.Context) error
		option fx.Option
		want   int64
	}{
		"unavailable":             {fail(codes.Unavailable), fx.Options(), 1},
		"unavailable, idempotent": {fail(codes.Unavailable), idempotent, 3},
		"internal, idempotent":    {fail(codes.Internal), idempotent, 1},
		"turned away":             {grpcserver.TurnAway, fx.Options(), 3},
		"no retries":              {grpcserver.TurnAway, config.Set("client.b.retries", "0"), 1},
	} {
		var arrivals atomic.Int64
		b := apptest.Start(t, provider(func(ctx context.Context, _ string) (string, error) {
			arrivals.Add(1)
			return "", tc.answer(ctx)
		}))
		_, c := startCaller(t, fixed(addr(b, "grpc")), tc.option)
		if _, err := c.call(t.Context(), "gRPC", ""); err == nil || arrivals.Load() != tc.want {
			t.Errorf("%s: %d attempts, want %d; error: %v", name, arrivals.Load(), tc.want, err)
		}
	}
}

func TestRetriesEndWithTheCallsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	var arrivals atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // the gRPC connection comes here too
			arrivals.Add(1)
			cancel()
		}
		httpserver.TurnAway(w)
	}))
	defer server.Close()
	_, c := startCaller(t, fixed(server.Listener.Addr().String()), config.Set("client.b.retries", "10"))
	if _, err := c.call(ctx, http.MethodGet, ""); !errors.Is(err, context.Canceled) || arrivals.Load() != 1 {
		t.Errorf("got %v after %d attempts", err, arrivals.Load())
	}
}

func TestAnInstanceThatSaysItIsClosingGetsNoFurtherCall(t *testing.T) {
	t.Parallel()
	for method, step := range protocols {
		stays, leaves := apptest.Start(t, provider(answer("stays"))), apptest.Start(t, provider(answer("leaves")))
		_, c := startCaller(t, fixed(addr(stays, step), addr(leaves, step)))
		c.await(t, method, "stays")
		check(t, leaves.Container.Withdraw(t.Context()))
		c.await(t, method, "leaves")
		if got := c.tally(t, method, 30); got["leaves"] > 0 {
			t.Errorf("%s: %v", method, got)
		}
		_, err := stays.Halt()
		check(t, err)
		c.await(t, method, "leaves") // it is better than none
	}
}
