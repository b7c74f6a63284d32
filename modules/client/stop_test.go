package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
	"github.com/lastcall/lastcall/test/tier"
)

// holder answers "hold" and a stream only once release is closed.
func holder(t *testing.T) (app *apptest.App, begun, release chan struct{}) {
	begun, release = make(chan struct{}, 1), make(chan struct{})
	return apptest.Start(t, provider(func(ctx context.Context, text string) (string, error) {
		if text != "" {
			begun <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return "done", nil
	})), begun, release
}

func TestDrainingWorkCanCallAndThenPendingCallsFinishAndNewOnesAreRefused(t *testing.T) {
	t.Parallel()
	for method, step := range protocols {
		b, begun, release := holder(t)
		app, c := startCaller(t, fixed(addr(b, step)), fx.Invoke(func(lc *lifecycle.Container, c caller) {
			lc.Append(lifecycle.Hook{Name: "work", Stage: lifecycle.Worker, OnStop: func(ctx context.Context) error {
				_, err := c.call(ctx, method, "")
				return err
			}})
		}))
		pending := make(chan error, 1)
		go func() {
			_, err := c.call(t.Context(), method, "hold")
			pending <- err
		}()
		<-begun
		wait := app.HaltLater()
		apptest.Eventually(t, "a refusal", func() bool {
			_, err := c.call(t.Context(), method, "")
			return errors.Is(err, client.ErrClosed)
		})
		close(release)
		check(t, errors.Join(<-pending, wait()))
	}
}

func TestTheStopWaitsForAStream(t *testing.T) {
	t.Parallel()
	b, _, release := holder(t)
	app, c := startCaller(t, fixed(addr(b, "grpc")))
	end, err := rpctest.Open(t.Context(), c.GRPC)
	check(t, err)
	wait := app.HaltLater()
	apptest.Eventually(t, "a refusal", func() bool {
		_, err := c.call(t.Context(), "gRPC", "")
		return errors.Is(err, client.ErrClosed)
	})
	close(release)
	if err := end(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
	check(t, wait())
}

func TestACallThatNeverEndsIsCutOffAndReported(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for method, step := range protocols {
		b, begun, _ := holder(t)
		app, c := startCaller(t, fixed(addr(b, step)), config.Set("shutdown.timeout", "2s"))
		pending := make(chan error, 1)
		go func() {
			_, err := c.call(t.Context(), method, "hold")
			pending <- err
		}()
		<-begun
		if report, _ := app.Halt(); <-pending == nil || report.Steps[0].Abandoned != 1 {
			t.Errorf("%s: %+v", method, report)
		}
	}
}

func TestTLSOnBothProtocols(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	files := func(section string) fx.Option {
		return fx.Options(config.Set(section+".tls.ca_file", ca), config.Set(section+".tls.cert_file", cert), config.Set(section+".tls.key_file", key))
	}
	b := apptest.Start(t, provider(answer("safe")), files("http"), files("grpc"))
	for method, step := range protocols {
		_, c := startCaller(t, fixed(addr(b, step)), files("client.b"), config.Set("client.b.service", "localhost"))
		c.tally(t, method, 1)
		_, c = startCaller(t, fixed(addr(b, step)), files("client.b"))
		_, err := c.call(t.Context(), method, "")
		apptest.WantError(t, err, "valid for localhost, not b")
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	t.Parallel()
	for want, option := range map[string]fx.Option{
		"add nacos.Module()":          fx.Options(),
		"want host:port":              fixed("http://127.0.0.1:80"),
		"retries is 11":               config.Set("client.b.retries", "11"),
		"want package.Service/Method": config.Set("client.b.idempotent_methods", "Get"),
		"cannot name a client":        client.Module("a b"),
	} {
		apptest.WantError(t, apptest.New(t, client.Module("b"), option).Start(t.Context()), want)
	}
	_, c := startCaller(t, fixed(nobody))
	for url, want := range map[string]string{"http://" + nobody: "begin with http://b/", "https://b/": "client.b.tls.enabled"} {
		resp, err := c.HTTP.Get(url)
		if apptest.WantError(t, err, want); err == nil {
			resp.Body.Close()
		}
	}
	_, err := c.call(t.Context(), http.MethodGet, "")
	apptest.WantError(t, err, nobody, "refused")
}
