package nacos_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

func get(t *testing.T, url string) (status int, body []byte) {
	t.Helper()
	res, err := client.Get(url)
	check(t, err)
	defer res.Body.Close()
	body, err = io.ReadAll(res.Body)
	check(t, err)
	return res.StatusCode, body
}

// A listing is one service in a registry. It is read over HTTP, so that what
// the tests see does not depend on the code under test.
type listing struct {
	t     *testing.T
	addr  string
	query url.Values
}

// anyRegistry is a new service in the embedded registry, or in DEVSTACK_NACOS.
func anyRegistry(t *testing.T) listing {
	addr, _, _ := strings.Cut(devstack.ForTest(t, devstack.Nacos).Settings()["nacos.addrs"], ",")
	return listing{t, addr, url.Values{"serviceName": {"orders-" + rand.Text()}}}
}

// strictRegistry is anyRegistry for what r-nacos does differently. It takes
// DEVSTACK_NACOS only if TEST_NACOS_ALIBABA says that it is Alibaba's server.
func strictRegistry(t *testing.T) listing {
	if os.Getenv("TEST_NACOS_ALIBABA") != "" {
		return anyRegistry(t)
	}
	_, registry := ownRegistry(t, nacosserver.Options{})
	return registry
}

// ownRegistry is the service "orders" in a registry that the test controls.
func ownRegistry(t *testing.T, opts nacosserver.Options) (*nacosserver.Server, listing) {
	server, err := nacosserver.Start(opts)
	check(t, err)
	t.Cleanup(func() { server.Close() })
	return server, listing{t, server.Addr(), url.Values{"serviceName": {"orders"}}}
}

func (l listing) service() string { return l.query.Get("serviceName") }

func (l listing) instances() []model.Instance {
	l.t.Helper()
	instances, err := realserver.NacosInstances(l.t.Context(), l.addr, l.query)
	check(l.t, err)
	return instances
}

func (l listing) addrs() (addrs []string) {
	l.t.Helper()
	for _, in := range l.instances() {
		addrs = append(addrs, net.JoinHostPort(in.Ip, fmt.Sprint(in.Port)))
	}
	return addrs
}

func (l listing) await(addrs ...string) {
	l.t.Helper()
	apptest.Eventually(l.t, fmt.Sprintf("the registry lists %v", addrs), func() bool { return slices.Equal(l.addrs(), addrs) })
}

func (l listing) wantEmpty() {
	l.t.Helper()
	if addrs := l.addrs(); len(addrs) > 0 {
		l.t.Fatalf("the registry lists %v", addrs)
	}
}

// module registers in l, with limits that a busy machine does not reach.
func (l listing) module() fx.Option {
	return fx.Options(
		nacos.Module(),
		config.Set("nacos.addrs", l.addr),
		config.Set("nacos.service", l.service()),
		config.Set("nacos.timeout", "1m"),
		config.Set("nacos.stop_timeout", "10s"),
	)
}

// app is module with an HTTP server to announce.
func (l listing) app() fx.Option { return fx.Options(l.module(), httpserver.Module()) }

func httpAddr(app *apptest.App) string { return app.Container.Addr("http").String() }

func hook(h lifecycle.Hook) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) { c.Append(h) })
}

// serverAt is a Server step that claims addr without listening there.
func serverAt(name string, addr net.Addr) fx.Option {
	return hook(lifecycle.Hook{Name: name, Stage: lifecycle.Server, Addr: func() net.Addr { return addr }})
}

func haltCleanly(t *testing.T, app *apptest.App) {
	t.Helper()
	if _, err := app.Halt(); err != nil {
		t.Fatal(err)
	}
}

// A pause holds the stop after the step "nacos" and before any server stops.
type pause struct{ reached, resume chan struct{} }

func newPause() pause { return pause{make(chan struct{}), make(chan struct{})} }

func (p pause) option() fx.Option {
	return hook(lifecycle.Hook{Name: "pause", Stage: lifecycle.Registry, After: []string{"nacos"}, OnStop: func(ctx context.Context) error {
		close(p.reached)
		select {
		case <-p.resume:
		case <-ctx.Done():
		}
		return nil
	}})
}

// halt stops app, and runs during while the stop is held.
func (p pause) halt(app *apptest.App, during func()) lifecycle.Report {
	reports := make(chan lifecycle.Report, 1)
	go func() {
		report, _ := app.Halt() // the report has the error too
		reports <- report
	}()
	<-p.reached
	func() {
		defer close(p.resume)
		during()
	}()
	return <-reports
}
