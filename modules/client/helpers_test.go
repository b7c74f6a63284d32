package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
)

var check = apptest.Check

// A caller is the client "b" of an app.
type caller struct {
	fx.In
	HTTP *http.Client     `name:"b"`
	GRPC *grpc.ClientConn `name:"b"`
}

func startCaller(t *testing.T, opts ...fx.Option) (app *apptest.App, c caller) {
	app = apptest.Start(t, client.Module("b"), fx.Options(opts...), fx.Populate(&c))
	return app, c
}

func fixed(addrs ...string) fx.Option { return config.Set("client.b.addrs", strings.Join(addrs, ",")) }

// call sends text by an HTTP method, or by "gRPC", and returns a successful answer.
func (c caller) call(ctx context.Context, method, text string) (string, error) {
	if method == "gRPC" {
		return rpctest.Call(ctx, c.GRPC, text)
	}
	return c.send(ctx, method, strings.NewReader(text))
}

func (c caller) send(ctx context.Context, method string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://b/", body)
	if err != nil {
		return "", err
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d: %s", resp.StatusCode, answer)
	}
	return string(answer), err
}

// provider serves h over HTTP and gRPC.
func provider(h rpctest.Handler) fx.Option {
	return fx.Options(httpserver.Module(), grpcserver.Module(), rpctest.Serve(h), fx.Invoke(func(mux *http.ServeMux) {
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			text, err := io.ReadAll(r.Body)
			answer := ""
			if err == nil {
				answer, err = h(r.Context(), string(text))
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
			io.WriteString(w, answer) //nolint:errcheck // the caller sees a failure
		})
	}))
}

func answer(text string) rpctest.Handler {
	return func(context.Context, string) (string, error) { return text, nil }
}

// protocols has a method of each protocol, and the step that serves it.
var protocols = map[string]string{http.MethodPost: "http", "gRPC": "grpc"}

func addr(app *apptest.App, step string) string { return app.Container.Addr(step).String() }

// tally makes n calls, which must succeed, and counts their answers.
func (c caller) tally(t *testing.T, method string, n int) map[string]int {
	t.Helper()
	answers := map[string]int{}
	for range n {
		text, err := c.call(t.Context(), method, "")
		check(t, err)
		answers[text]++
	}
	return answers
}

func (c caller) await(t *testing.T, method, want string) {
	t.Helper()
	apptest.Eventually(t, want+" answers", func() bool {
		text, _ := c.call(t.Context(), method, "")
		return text == want
	})
}
