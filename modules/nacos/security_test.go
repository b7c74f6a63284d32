package nacos_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

const password = "p&ss=w+rd 100%"

func login(username, password string) fx.Option {
	return fx.Options(config.Set("nacos.username", username), config.Set("nacos.password", password))
}

// guardedRegistry demands a login. It is the one that TEST_NACOS_AUTH gives as
// "host:port username password", or else r-nacos if that is enabled, or else embedded.
func guardedRegistry(t *testing.T) (registry listing, username, secret string) {
	registry = listing{t: t, query: url.Values{"serviceName": {"orders-" + rand.Text()}}}
	username, secret = realserver.User, password
	switch spec := os.Getenv("TEST_NACOS_AUTH"); {
	case spec != "":
		if _, err := fmt.Sscan(spec, &registry.addr, &username, &secret); err != nil {
			t.Fatalf(`TEST_NACOS_AUTH: want "host:port username password": %v`, err)
		}
	case realserver.Nacos.Enabled():
		registry.addr = realserver.ForTest(t, realserver.Nacos, realserver.Options{Password: secret}).Addr()
	default:
		_, registry = ownRegistry(t, nacosserver.Options{Username: username, Password: secret})
	}
	return registry, username, secret
}

// logIn lets the test read a guarded listing.
func (l listing) logIn(username, password string) (token string) {
	l.t.Helper()
	token, err := realserver.NacosLogin(l.t.Context(), l.addr, username, password)
	check(l.t, err)
	l.query.Set("accessToken", token)
	return token
}

func wantNoSecret(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("the secret %q is in: %s", secret, text)
		}
	}
}

func TestItLogsInWithAPasswordFromAFile(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry, username, secret := guardedRegistry(t)
	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte(secret+"\n"), 0o600))
	app := apptest.Start(t, registry.app(), config.Set("nacos.username", username), config.Set("nacos.password_file", file))
	token := registry.logIn(username, secret)
	registry.await(httpAddr(app))
	haltCleanly(t, app)
	registry.wantEmpty()
	wantNoSecret(t, app.Logs(), secret, token)
}

func TestAWrongOrMissingPasswordFailsTheStart(t *testing.T) {
	t.Parallel()
	registry, username, _ := guardedRegistry(t)
	for _, credentials := range []fx.Option{login(username, "hunter2"), login("nobody", "hunter2"), fx.Options()} {
		app := apptest.New(t, registry.app(), credentials)
		err := app.Start(t.Context())
		wantError(t, err, "Nacos", registry.addr, "access denied", "nacos.password")
		wantNoSecret(t, err.Error()+app.Logs(), "hunter2")
	}
}

func TestAWrongPasswordIsTriedOnOneServerOnly(t *testing.T) {
	t.Parallel()
	var visits atomic.Int64
	opts := nacosserver.Options{Username: "app", Password: password, Intercept: func(_ context.Context, kind string) error {
		if kind == "ServerCheckRequest" {
			visits.Add(1)
		}
		return nil
	}}
	_, a := ownRegistry(t, opts)
	_, b := ownRegistry(t, opts)
	err := apptest.New(t, a.app(), config.Set("nacos.addrs", a.addr+","+b.addr), login("app", "hunter2")).Start(t.Context())
	wantError(t, err, "access denied")
	if n := visits.Load(); n != 1 {
		t.Errorf("tried %d servers", n)
	}
}

func TestAnExpiredTokenIsRenewedAtTheStop(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	server, registry := ownRegistry(t, nacosserver.Options{Username: "app", Password: password, Intercept: firstConnectionOnly()})
	app := apptest.Start(t, registry.app(), login("app", password))
	server.ExpireTokens()
	haltCleanly(t, app)
	registry.logIn("app", password)
	registry.wantEmpty()
}

// firstConnectionOnly keeps a new connection from hiding a failure on the first.
func firstConnectionOnly() func(context.Context, string) error {
	var connected atomic.Bool
	return func(_ context.Context, kind string) error {
		if kind == "ServerCheckRequest" && connected.Swap(true) {
			return errors.New("no second connection")
		}
		return nil
	}
}

func TestATokenInARefusalIsNotRepeated(t *testing.T) {
	t.Parallel()
	var token atomic.Value
	_, registry := ownRegistry(t, nacosserver.Options{Username: "app", Password: password, Intercept: func(_ context.Context, kind string) error {
		if kind == "InstanceRequest" {
			return fmt.Errorf("cannot parse %s", token.Load())
		}
		return nil
	}})
	token.Store(registry.logIn("app", password))
	wantError(t, apptest.New(t, registry.app(), login("app", password)).Start(t.Context()), "cannot parse [redacted]")
}

func TestTLS(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	serverTLS, err := config.TLS{CAFile: ca, CertFile: cert, KeyFile: key}.Server()
	check(t, err)
	_, registry := ownRegistry(t, nacosserver.Options{TLS: serverTLS, Username: "app", Password: password})
	start := func(t *testing.T, settings config.TLS) (*apptest.App, error) {
		app := apptest.New(t, registry.app(), login("app", password), config.Adjust("nacos", func(c *nacos.Config) { c.TLS = settings }))
		return app, app.Start(t.Context())
	}

	t.Run("with a client certificate it registers and deregisters", func(t *testing.T) {
		app, err := start(t, config.TLS{CAFile: ca, CertFile: cert, KeyFile: key, ServerName: "localhost"})
		check(t, err)
		haltCleanly(t, app)
	})
	for name, tc := range map[string]struct {
		settings config.TLS
		want     string
	}{
		"plain text is refused":             {config.TLS{}, "gRPC port"},
		"no client certificate is refused":  {config.TLS{CAFile: ca}, "gRPC port"},
		"an unknown authority is not taken": {config.TLS{CertFile: cert, KeyFile: key}, "failed to verify certificate"},
		"another name is not taken":         {config.TLS{CAFile: ca, CertFile: cert, KeyFile: key, ServerName: "other.test"}, "not other.test"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := start(t, tc.settings)
			wantError(t, err, "Nacos", tc.want)
		})
	}
}
