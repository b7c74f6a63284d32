package nacos_test

import (
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/registry"
	"github.com/lastcall/lastcall/test/tier"
)

func TestAnAddressThatIsListedTwiceCountsOnce(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	listing := strictRegistry(t)
	for _, metadata := range []string{"version=1", "version=2"} {
		apptest.Start(t, listing.module(), serverAt("web", tcp("127.0.0.1", 81)),
			config.Set("nacos.metadata", metadata), config.Set("nacos.stop_timeout", "100ms"))
	}
	apptest.Eventually(t, "both are listed", func() bool { return len(listing.addrs()) == 2 })

	var all registry.All
	apptest.Start(t, listing.module(), config.Set("nacos.register", "false"), fx.Populate(&all))
	var found []registry.Instance
	stop, err := all.Registries[0].Watch(t.Context(), listing.service(), func(now []registry.Instance) { found = now })
	check(t, err)
	stop()
	if len(found) != 1 {
		t.Errorf("found %v", found)
	}
}
