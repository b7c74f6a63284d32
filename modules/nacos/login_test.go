package nacos_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	lookup "github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/test/tier"
)

func TestItLogsInWithEitherAPIUnderTheContextPath(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const both = 0
	for _, api := range []nacosserver.API{nacosserver.V1, nacosserver.V3, both} {
		for setting, served := range map[string]string{"/nacos": "", "/a/b": "/a/b", "registry/": "/registry", "/": "/", "": "/"} {
			t.Run(fmt.Sprintf("v%d %q", api, setting), func(t *testing.T) {
				t.Parallel()
				_, registry := ownRegistry(t, nacosserver.Options{Username: "app", Password: password, API: api, ContextPath: served})
				app := fx.Options(registry.app(), config.Set("nacos.context_path", setting))
				haltCleanly(t, apptest.Start(t, app, login("app", password)))
				for _, wrong := range []fx.Option{login("app", "hunter2"), login("nobody", password)} {
					wantError(t, apptest.New(t, app, wrong).Start(t.Context()), "access denied", "check nacos.username and nacos.password")
				}
			})
		}
	}
}

func TestAWrongContextPathIsNamed(t *testing.T) {
	t.Parallel()
	_, registry := ownRegistry(t, nacosserver.Options{Username: "app", Password: password, ContextPath: "/registry"})
	wantError(t, apptest.New(t, registry.app(), login("app", password)).Start(t.Context()), "404", "nacos.context_path")
}

func TestTheDevelopmentRegistryTakesAnyLoginUnderAnyContextPath(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, registry := ownRegistry(t, nacosserver.Options{})
	app := apptest.Start(t, registry.app(), login("app", password), config.Set("nacos.context_path", "/registry"))
	registry.await(httpAddr(app))
}

// gateway returns the address of a registry whose HTTP port is served by logins.
func gateway(t *testing.T, registry listing, logins http.HandlerFunc) string {
	for range 100 {
		link := newLink(t, registry.addr)
		if ln, err := net.Listen("tcp", link.addr); err == nil {
			server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: logins}}
			server.Start()
			t.Cleanup(server.Close)
			return link.addr
		}
	}
	t.Fatal("found no free pair of ports")
	return ""
}

func TestARefusedLoginIsToldFromABrokenServer(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	type answer struct {
		status int
		body   string
	}
	token, broken := answer{200, `{"accessToken":"t"}`}, answer{500, "caused: Table USERS not found;"}
	for name, tc := range map[string]struct {
		v3, v1 answer
		want   string // in the error; empty for a start
		logins int64
	}{
		"a gateway that knows v1 only":  {answer{403, "Forbidden"}, token, "", 2},
		"a refusal is not repeated":     {answer{500, `{"message":"No message available"}`}, token, "access denied", 1},
		"an unknown user, escaped":      {answer{404, ""}, answer{500, "caused: User a&amp;b not found;"}, "access denied", 2},
		"a refusal in other words":      {answer{401, "no"}, answer{410, ""}, "access denied", 2},
		"a broken server":               {answer{404, ""}, broken, "status 500", 2},
		"a broken server that lacks v1": {broken, answer{410, ""}, "status 500", 2},
		"a broken Nacos 3":              {answer{500, `{"message":"Failed to obtain JDBC Connection"}`}, answer{500, "Handle API Compatibility failed"}, "status 500", 2},
		"Nacos 2 without the v3 path":   {answer{404, `{"message":"No message available"}`}, token, "", 2},
		"a page that is no token":       {answer{200, "<html>"}, answer{200, "<html>"}, "no access token", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, registry := ownRegistry(t, nacosserver.Options{})
			var logins atomic.Int64
			addr := gateway(t, registry, func(w http.ResponseWriter, r *http.Request) {
				logins.Add(1)
				a := map[string]answer{"/nacos/v3/auth/user/login": tc.v3, "/nacos/v1/auth/users/login": tc.v1}[r.URL.Path]
				w.WriteHeader(a.status)
				fmt.Fprintln(w, a.body, r.FormValue("password"))
			})
			err := apptest.New(t, registry.app(), config.Set("nacos.addrs", addr), login("a&b", "hunter2")).Start(t.Context())
			if logins.Load() != tc.logins {
				t.Errorf("%d logins, want %d", logins.Load(), tc.logins)
			}
			if tc.want == "" {
				check(t, err)
				return
			}
			wantError(t, err, tc.want)
			wantNoSecret(t, err.Error(), "hunter2")
			if strings.Contains(err.Error(), "nacos.password") != (tc.want == "access denied") {
				t.Errorf("wrong advice in: %v", err)
			}
		})
	}
}

func TestAMissingPermissionFailsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	for has, lacks := range map[string]string{"w": "read", "r": "write"} {
		_, registry := ownRegistry(t, nacosserver.Options{Username: "app", Password: password, Permissions: has})
		err := apptest.New(t, registry.app(), login("app", password)).Start(t.Context())
		wantError(t, err, `give the user "app" the `+lacks+` permission on the namespace "public"`)

		caller := apptest.New(t, registry.module(), login("app", password), config.Set("nacos.register", "false"), lookup.Module("billing"))
		if lacks == "read" {
			wantError(t, caller.Start(t.Context()), "the read permission")
		} else {
			check(t, caller.Start(t.Context()))
		}
	}
}
