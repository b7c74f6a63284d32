package client_test

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/zookeeper"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

// A place is a registry and a service in it.
type place struct{ kind, addr, service string }

func (p place) module() fx.Option {
	module := map[string]func() fx.Option{"nacos": nacos.Module, "zookeeper": zookeeper.Module}[p.kind]
	return fx.Options(module(), config.Set(p.kind+".addrs", p.addr), config.Set(p.kind+".timeout", "30s"), config.Set(p.kind+".stop_timeout", "10s"))
}

func (p place) register() fx.Option {
	return fx.Options(p.module(), config.Set(p.kind+".service", p.service))
}

func (p place) lookUp() fx.Option {
	return fx.Options(p.module(), config.Set(p.kind+".register", "false"), config.Set("client.b.service", p.service))
}

func shared(t *testing.T, kind string) place {
	if kind == "zookeeper" && os.Getenv("DEVSTACK_ZOOKEEPER") == "" {
		t.Skip("needs a real ZooKeeper; use: go run ./test/servers run -- go test ...")
	}
	return place{kind, devstack.ForTest(t, devstack.Backend(kind)).Settings()[kind+".addrs"], "b-" + rand.Text()}
}

func eachRegistry(t *testing.T, test func(*testing.T, place)) {
	for _, kind := range []string{"nacos", "zookeeper"} {
		t.Run(kind, func(t *testing.T) { test(t, shared(t, kind)) })
	}
}

func (c caller) awaitNone(t *testing.T, method string) {
	t.Helper()
	apptest.Eventually(t, "no instance is known", func() bool {
		_, err := c.call(t.Context(), method, "")
		return errors.Is(err, client.ErrNoInstance)
	})
}

func TestBothPortsFollowTheRegistryAndNothingIsLeftBehind(t *testing.T) {
	tier.Slow(t)
	eachRegistry(t, func(t *testing.T, p place) {
		apptest.NoLeaks(t)
		_, c := startCaller(t, p.lookUp())
		for method := range protocols {
			_, err := c.call(t.Context(), method, "")
			apptest.WantError(t, err, p.service, "no instance is listed")
		}
		b := apptest.Start(t, p.register(), provider(answer("first")))
		for method := range protocols {
			c.await(t, method, "first")
		}
		check(t, b.Container.Withdraw(t.Context()))
		for method := range protocols {
			c.awaitNone(t, method)
		}
		check(t, b.Container.Restore(t.Context()))
		c.await(t, "gRPC", "first")
	})
}

func TestCallsFollowTheRegisteredWeights(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	eachRegistry(t, func(t *testing.T, p place) {
		apptest.Start(t, p.register(), provider(answer("light")))
		apptest.Start(t, p.register(), provider(answer("heavy")), config.Set(p.kind+".weight", "9"))
		_, c := startCaller(t, p.lookUp())
		for method := range protocols {
			c.await(t, method, "light")
			c.await(t, method, "heavy")
			if got := c.tally(t, method, 400); got["heavy"] < 300 || got["light"] == 0 { // 10 standard deviations
				t.Errorf("%s: %v, want 9 to 1", method, got)
			}
		}
	})
}

func TestAServiceInBothRegistriesLeavesBoth(t *testing.T) {
	t.Parallel()
	first, second := shared(t, "nacos"), shared(t, "zookeeper")
	b := apptest.Start(t, first.register(), second.register(), provider(answer("b")))
	plan, err := b.Container.Plan()
	check(t, err)
	var beforeWait []string
	for _, e := range plan.Edges {
		if e.To == "wait" {
			beforeWait = append(beforeWait, e.From)
		}
	}
	if got := strings.Join(beforeWait, " "); got != "nacos zookeeper" {
		t.Errorf("before the wait: %s", got)
	}
	err = apptest.New(t, client.Module("b"), first.lookUp(), second.lookUp()).Err()
	apptest.WantError(t, err, "set client.b.registry to one of this app's: nacos, zookeeper")

	_, one := startCaller(t, second.lookUp(), first.lookUp(), config.Set("client.b.registry", "nacos"))
	_, other := startCaller(t, first.lookUp(), second.lookUp(), config.Set("client.b.registry", "zookeeper"))
	one.await(t, "gRPC", "b")
	other.await(t, "gRPC", "b")
	_, err = b.Halt()
	check(t, err)
	one.awaitNone(t, "gRPC")
	other.awaitNone(t, "gRPC")
}

func TestTheLastListOutlivesTheEmbeddedNacos(t *testing.T) {
	t.Parallel()
	server, err := nacosserver.Start(nacosserver.Options{})
	check(t, err)
	p := place{"nacos", server.Addr(), "b"}
	apptest.Start(t, p.register(), provider(answer("b")))
	app, c := startCaller(t, p.lookUp())
	check(t, server.Close())
	apptest.Eventually(t, "the loss is noticed", func() bool { return strings.Contains(app.Logs(), "keeping the last list") })
	for method := range protocols {
		c.tally(t, method, 5)
	}
	apptest.WantError(t, apptest.New(t, client.Module("b"), p.lookUp()).Start(t.Context()), "look b up in Nacos", p.addr)
}

func TestNoCallFailsWhileTheRegistryIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	for _, kind := range []realserver.Kind{realserver.Nacos, realserver.ZooKeeper} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := realserver.ForTest(t, kind, realserver.Options{})
			p := place{string(kind), server.Addr(), "b"}
			apptest.Start(t, p.register(), provider(answer("old")))
			_, c := startCaller(t, p.lookUp())
			c.await(t, "gRPC", "old")
			check(t, server.Kill())
			c.tally(t, "gRPC", 20)
			check(t, server.Restart(t.Context()))
			apptest.Start(t, p.register(), provider(answer("new")))
			apptest.Eventually(t, "the new instance is called", func() bool { return c.tally(t, "gRPC", 1)["new"] > 0 })
		})
	}
}
