package drill

import (
	"crypto/rand"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	nacosmodule "github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/tier"
)

// announce registers a port with the settings that a drill gives its replicas.
func announce(t *testing.T, stack *devstack.Stack, r registry, port int) {
	options := []fx.Option{
		fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)),
		lifecycle.Module(), nacosmodule.Module(), stack.Option(),
		config.Set("shutdown.wait.min", "0s"), config.Set("shutdown.wait.quiet", "0s"), config.Set("shutdown.wait.max", "0s"),
		config.Set("nacos.timeout", "1m"), config.Set("nacos.stop_timeout", "10s"),
		fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "web", Stage: lifecycle.Server, Addr: func() net.Addr { return &net.TCPAddr{Port: port} }})
		}),
	}
	for key, value := range r.settings {
		options = append(options, config.Set(key, value))
	}
	t.Cleanup(fxtest.New(t, options...).RequireStart().RequireStop)
}

func TestOnlyReplicasThatNacosListsAreCalled(t *testing.T) {
	tier.Slow(t)
	stack := devstack.ForTest(t, devstack.Nacos)
	r := registryFor(&subject{servers: stack.Settings()}, "drill-"+rand.Text())
	defer r.close()
	if got := r.settings["nacos.namespace"]; got != "public" {
		t.Errorf("the replicas get the namespace %q", got)
	}
	announce(t, stack, r, 1)
	announce(t, stack, r, 2)
	listed, unlisted := &replica{addr: "127.0.0.1:2"}, &replica{addr: "127.0.0.1:3"}
	for range 2 { // the second look connects again
		got, err := r.list(t.Context(), []*replica{listed, unlisted})
		if err != nil || !slices.Equal(got, []*replica{listed}) {
			t.Errorf("got %v, %v", got, err)
		}
		r.close()
	}
}

func TestANacosThatIsDownIsNamed(t *testing.T) {
	t.Setenv("DEVSTACK_NACOS", "")
	stack := devstack.ForTest(t, devstack.Nacos)
	addr := stack.Settings()["nacos.addrs"]
	r := registryFor(&subject{servers: stack.Settings()}, "g")
	defer r.close()
	if _, err := r.list(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if err := stack.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.list(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "nacos at "+addr) {
		t.Errorf("got %v", err)
	}
}
