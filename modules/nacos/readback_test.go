package nacos_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/test/tier"
)

func (l listing) wantListed(addr string) {
	l.t.Helper()
	if addrs := l.addrs(); !slices.Contains(addrs, addr) {
		l.t.Fatalf("the registry lists %v, without %s", addrs, addr)
	}
}

func TestARegistrationThatComesTooEarlyIsRepeated(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for name, outcome := range map[string]nacosserver.Outcome{"refused": nacosserver.Refused, "dropped": nacosserver.Dropped} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, registry := ownRegistry(t, nacosserver.Options{FirstRegistration: outcome})
			app := apptest.Start(t, registry.app())
			registry.wantListed(httpAddr(app))

			check(t, app.Container.Withdraw(t.Context()))
			check(t, app.Container.Restore(t.Context()))
			registry.wantListed(httpAddr(app))

			server.ResetConnections()
			apptest.Eventually(t, "the old connection has ended", func() bool {
				return strings.Contains(app.Logs(), "registered again") && server.Stats().Connections == 1
			})
			// The list that shows this weight is newer than the end of the old connection.
			registry.operate(httpAddr(app), "true", "5")
			apptest.Eventually(t, "the weight is listed", func() bool {
				registry.wantListed(httpAddr(app))
				return registry.instances()[0].Weight == 5
			})
			haltCleanly(t, app)
		})
	}
}

func TestTheStartWaitsUntilCallersCanFindTheInstance(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, registry := ownRegistry(t, nacosserver.Options{})
	for range 2 { // From the second on, queries are answered from a cache.
		registry.wantListed(httpAddr(apptest.Start(t, registry.app())))
	}
}

// A connection that the registry never sees end stands in for a dead node's,
// whose instances stay on its peers.
func TestTheStopSaysWhyADeadNodesInstanceIsStillListed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, registry := ownRegistry(t, nacosserver.Options{})
	link := newLink(t, registry.addr)
	app := apptest.Start(t, registry.app(), link.option(), config.Set("nacos.stop_timeout", "3s"))
	link.abandon()
	awaitLog(t, app, "registered again")
	report, _ := app.Halt()
	wantFailedDeregistration(t, report, "still listed", "a Nacos node that has died", "3 minutes", "another process")
	registry.wantListed(httpAddr(app))
}
