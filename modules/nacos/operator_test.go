package nacos_test

import (
	"maps"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

const (
	saysOffline  = "the registry hides the instance"
	saysWeight0  = "the instance has weight 0"
	saysRestored = "the instance gets traffic again"
)

// operate changes an address as an operator does in the console.
func (l listing) operate(addr, enabled, weight string) {
	l.t.Helper()
	ip, port, err := net.SplitHostPort(addr)
	check(l.t, err)
	query := url.Values{"ip": {ip}, "port": {port}, "enabled": {enabled}, "weight": {weight}}
	maps.Copy(query, l.query)
	check(l.t, realserver.NacosUpdate(l.t.Context(), l.addr, query))
}

func (l listing) awaitWeight(want float64) {
	l.t.Helper()
	apptest.Eventually(l.t, "the weight is listed", func() bool {
		listed := l.instances()
		return len(listed) == 1 && listed[0].Weight == want
	})
}

func TestItIsLoggedWhenAnOperatorTakesTheTrafficAwayAndGivesItBack(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for says, set := range map[string]struct{ enabled, weight string }{saysOffline: {"false", "1"}, saysWeight0: {"true", "0"}} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			registry := anyRegistry(t)
			app := apptest.Start(t, registry.app())
			registry.operate(httpAddr(app), set.enabled, set.weight)
			awaitLog(t, app, says)
			registry.operate(httpAddr(app), "true", "2")
			awaitLog(t, app, saysRestored)
			haltCleanly(t, app)
			if n := strings.Count(app.Logs(), says); n != 1 {
				t.Errorf("it was logged %d times", n)
			}
		})
	}
}

func TestAnAddressWithoutTrafficStartsAndSaysSo(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for says, set := range map[string]struct{ enabled, weight string }{saysOffline: {"false", "1"}, saysWeight0: {"true", "0"}} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			registry, web := strictRegistry(t), serverAt("web", tcp("127.0.0.1", 81))
			before := apptest.Start(t, registry.module(), web)
			registry.operate("127.0.0.1:81", set.enabled, set.weight)
			awaitLog(t, before, says)
			haltCleanly(t, before)

			app := apptest.Start(t, registry.module(), web)
			wantText(t, app.Logs(), says)
			check(t, app.Container.Withdraw(t.Context()))
			check(t, app.Container.Restore(t.Context()))
			if n := strings.Count(app.Logs(), says); n != 2 {
				t.Errorf("it was logged %d times, want at the start and at the restore", n)
			}
			registry.operate("127.0.0.1:81", "true", "1")
			awaitLog(t, app, saysRestored)
			haltCleanly(t, app)
		})
	}
}

func TestAnOperatorsSettingsDoNotExpireAfterAReconnect(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for name, set := range map[string]struct{ enabled, weight string }{"offline": {"false", "1"}, "weight": {"true", "7"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, registry := ownRegistry(t, nacosserver.Options{})
			link := newLink(t, registry.addr)
			app := apptest.Start(t, registry.app(), link.option())
			registry.operate(httpAddr(app), set.enabled, set.weight)
			awaitKept := func() {
				t.Helper()
				apptest.Eventually(t, "the old connection has ended and the settings are not expiring", func() bool {
					return server.Stats() == nacosserver.Stats{Connections: 1}
				})
			}
			server.ResetConnections()
			awaitLog(t, app, "registered again")
			awaitKept()

			// The registry may notice the end of a connection long after the service.
			end := link.abandon()
			apptest.Eventually(t, "it has reconnected", func() bool { return strings.Count(app.Logs(), "registered again") == 2 })
			end()
			awaitKept()
			haltCleanly(t, app)
		})
	}
}

// r-nacos forgets an operator's weight with the instance, and lets a
// registration replace it.
func TestAnOperatorsWeightOutlastsALostConnectionAndAWithdrawal(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	link := newLink(t, registry.addr)
	app := apptest.Start(t, registry.app(), link.option(), config.Set("nacos.weight", "3"))
	registry.operate(httpAddr(app), "true", "0")
	awaitLog(t, app, saysWeight0)
	link.down()
	registry.await()
	link.up(registry.addr)
	registry.awaitWeight(0)
	check(t, app.Container.Withdraw(t.Context()))
	check(t, app.Container.Restore(t.Context()))
	registry.awaitWeight(0)
}

func TestAnOperatorsWeightIsBroughtToARegistryThatHasForgottenIt(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, before := ownRegistry(t, nacosserver.Options{})
	_, after := ownRegistry(t, nacosserver.Options{})
	link := newLink(t, before.addr)
	app := apptest.Start(t, before.app(), link.option())
	before.operate(httpAddr(app), "true", "0")
	awaitLog(t, app, saysWeight0)
	link.down()
	link.up(after.addr)
	after.awaitWeight(0)
}
