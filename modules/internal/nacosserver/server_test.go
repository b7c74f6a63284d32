package nacosserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client/naming_cache"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client/naming_grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/http_agent"
	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"github.com/nacos-group/nacos-sdk-go/v2/common/nacos_server"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/util"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

// These tests use the SDK's own client. With DEVSTACK_NACOS set they run
// against that server, which shows whether this one behaves like it.

const group = constant.DEFAULT_GROUP

type quiet struct{ logger.Logger }

func (quiet) Debugf(string, ...any) {}
func (quiet) Infof(string, ...any)  {}
func (quiet) Info(...any)           {}

func TestMain(m *testing.M) {
	logger.SetLogger(quiet{logger.GetLogger()})
	util.LocalIP() // fills a cache that has no lock
	m.Run()
}

func start(t *testing.T, opts Options) *Server {
	t.Helper()
	s, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// setup returns a server's address and a service name that it has not seen.
func setup(t *testing.T) (addr, service string) {
	t.Parallel()
	if addr = os.Getenv("DEVSTACK_NACOS"); addr == "" {
		addr = start(t, Options{}).Addr()
	}
	return addr, "orders-" + rand.Text()
}

// strictSetup is setup for what r-nacos does differently. It takes
// DEVSTACK_NACOS only if TEST_NACOS_ALIBABA says that it is Alibaba's server.
func strictSetup(t *testing.T) (addr, service string) {
	addr, service = setup(t)
	if os.Getenv("TEST_NACOS_ALIBABA") == "" {
		addr = start(t, Options{}).Addr()
	}
	return addr, service
}

type sdk struct {
	*naming_grpc.NamingGrpcProxy
	t     *testing.T
	cache *naming_cache.ServiceInfoHolder
	close func()
}

func connect(t *testing.T, addr string, cfg constant.ClientConfig) sdk {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	cfg.TimeoutMs = 30_000
	at := netip.MustParseAddrPort(addr)
	servers := []constant.ServerConfig{{IpAddr: at.Addr().String(), Port: uint64(at.Port()), ContextPath: "/nacos"}}
	server, err := nacos_server.NewNacosServer(ctx, servers, cfg, &http_agent.HttpAgent{}, cfg.TimeoutMs, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	cache := naming_cache.NewServiceInfoHolder(cfg.NamespaceId, t.TempDir(), true, true)
	proxy, err := naming_grpc.NewNamingGrpcProxy(ctx, cfg, server, cache)
	if err != nil {
		t.Fatal(err)
	}
	c := sdk{proxy, t, cache, sync.OnceFunc(proxy.CloseClient)}
	t.Cleanup(c.close)
	return c
}

func (c sdk) must(ok bool, err error) {
	c.t.Helper()
	if !ok || err != nil {
		c.t.Fatalf("the request gave %v, %v", ok, err)
	}
}

func (c sdk) expect(service, group, clusters string, want ...uint64) {
	c.t.Helper()
	c.insist(func() {}, service, group, clusters, want...)
}

// insist repeats a change until it shows. At some time after it has connected, the SDK
// replays in the background what is registered by then, and that can land after the change.
func (c sdk) insist(change func(), service, group, clusters string, want ...uint64) {
	c.t.Helper()
	apptest.Eventually(c.t, fmt.Sprintf("%s in %s, clusters %q, has the ports %v", service, group, clusters, want), func() bool {
		change()
		list, err := c.QueryInstancesOfService(service, group, clusters, 0, false)
		if err != nil {
			c.t.Fatal(err)
		}
		return slices.Equal(ports(list.Hosts), want)
	})
}

func ports(hosts []model.Instance) (ports []uint64) {
	for _, in := range hosts {
		ports = append(ports, in.Port)
	}
	slices.Sort(ports)
	return ports
}

// named spells out the default namespace, as official clients do.
var named = constant.ClientConfig{NamespaceId: "public"}

func instance(port uint64, cluster string) model.Instance {
	return model.Instance{Ip: "127.0.0.1", Port: port, ClusterName: cluster, Weight: 1, Healthy: true, Enable: true, Ephemeral: true}
}

func TestAnInstanceIsListedUntilItIsDeregistered(t *testing.T) {
	tier.Slow(t)
	addr, service := setup(t)
	c := connect(t, addr, constant.ClientConfig{})
	c.must(c.RegisterInstance(service, group, instance(1, "")))
	c.expect(service, group, "", 1)
	c.insist(func() { c.must(c.DeregisterInstance(service, group, instance(1, ""))) }, service, group, "")
}

func TestInstancesGoWithTheirConnection(t *testing.T) {
	tier.Slow(t)
	addr, service := setup(t)
	stays, leaves := connect(t, addr, named), connect(t, addr, named)
	stays.must(stays.RegisterInstance(service, group, instance(1, "")))
	leaves.must(leaves.BatchRegisterInstance(service, group, []model.Instance{instance(2, ""), instance(3, "")}))
	stays.expect(service, group, "", 1, 2, 3)
	leaves.close()
	stays.expect(service, group, "", 1)
}

func TestAClientCannotDeregisterAnothersInstance(t *testing.T) {
	addr, service := setup(t)
	owner, other := connect(t, addr, constant.ClientConfig{}), connect(t, addr, constant.ClientConfig{})
	owner.must(owner.RegisterInstance(service, group, instance(1, "")))
	other.must(other.DeregisterInstance(service, group, instance(1, "")))
	other.expect(service, group, "", 1)
}

func TestNamespacesAndGroupsAreSeparate(t *testing.T) {
	addr, service := setup(t)
	public, staging := connect(t, addr, named), connect(t, addr, constant.ClientConfig{NamespaceId: "staging"})
	public.must(public.RegisterInstance(service, group, instance(1, "")))
	public.must(public.RegisterInstance(service, "shop", instance(2, "")))
	staging.must(staging.RegisterInstance(service, group, instance(3, "")))
	public.expect(service, group, "", 1)
	public.expect(service, "shop", "", 2)
	staging.expect(service, group, "", 3)
}

func TestNoNamespaceIsPublicOverHTTPButNotOverGRPC(t *testing.T) {
	addr, service := strictSetup(t)
	unnamed, public := connect(t, addr, constant.ClientConfig{}), connect(t, addr, named)
	unnamed.must(unnamed.RegisterInstance(service, group, instance(1, "")))
	public.must(public.RegisterInstance(service, group, instance(2, "")))
	unnamed.expect(service, group, "", 1)
	public.expect(service, group, "", 2)
	listed, err := realserver.NacosInstances(t.Context(), addr, url.Values{"serviceName": {service}})
	if err != nil || !slices.Equal(ports(listed), []uint64{2}) {
		t.Errorf("over HTTP: %v, %v", listed, err)
	}
}

func TestAConnectionHoldsOneInstanceOfAService(t *testing.T) {
	tier.Slow(t)
	addr, service := strictSetup(t)
	c := connect(t, addr, named)
	c.must(c.RegisterInstance(service, group, instance(1, "")))
	c.insist(func() { c.must(c.RegisterInstance(service, group, instance(2, ""))) }, service, group, "", 2)
	c.insist(func() { c.must(c.DeregisterInstance(service, group, instance(1, ""))) }, service, group, "")
}

func TestAnAddressIsListedOnceWhileAnyConnectionHasIt(t *testing.T) {
	addr, service := strictSetup(t)
	first, last, other := connect(t, addr, named), connect(t, addr, named), connect(t, addr, named)
	first.must(first.RegisterInstance(service, group, instance(1, "")))
	last.must(last.RegisterInstance(service, group, instance(1, "")))
	other.must(other.RegisterInstance(service, group, instance(2, "")))
	first.expect(service, group, "", 1, 2)
	first.insist(func() {
		last.must(last.DeregisterInstance(service, group, instance(1, "")))
		other.must(other.DeregisterInstance(service, group, instance(2, "")))
	}, service, group, "", 1)
}

func TestAQuerySkipsDisabledInstancesAndOtherClusters(t *testing.T) {
	addr, service := strictSetup(t)
	c := connect(t, addr, named)
	disabled, unhealthy := instance(3, "east"), instance(4, "east")
	disabled.Enable, unhealthy.Healthy = false, false
	c.must(c.BatchRegisterInstance(service, group, []model.Instance{instance(1, ""), instance(2, "east"), disabled, unhealthy}))
	c.expect(service, group, "", 1, 2, 4)
	c.expect(service, group, "east", 2, 4)
	c.expect(service, group, "DEFAULT,west", 1)
	subscribed, err := c.Subscribe(service, group, "")
	if err != nil || !slices.Equal(ports(subscribed.Hosts), []uint64{1, 2, 4}) {
		t.Errorf("a subscription gave %v, %v", subscribed.Hosts, err)
	}
}

func TestAnOperatorsOfflineStaysWithTheAddress(t *testing.T) {
	tier.Slow(t)
	addr, service := strictSetup(t)
	before, after, other := connect(t, addr, named), connect(t, addr, named), connect(t, addr, named)
	before.must(before.RegisterInstance(service, group, instance(1, "")))
	other.expect(service, group, "", 1)
	offline := url.Values{"serviceName": {service}, "ip": {"127.0.0.1"}, "port": {"1"}, "enabled": {"false"}}
	apptest.Check(t, realserver.NacosUpdate(t.Context(), addr, offline))
	other.expect(service, group, "")
	before.close()
	after.must(after.RegisterInstance(service, group, instance(1, "")))
	other.must(other.RegisterInstance(service, group, instance(2, "")))
	other.expect(service, group, "", 2)
}

func TestSubscribersHearOfAChange(t *testing.T) {
	tier.Slow(t)
	addr, service := setup(t)
	caller, provider := connect(t, addr, constant.ClientConfig{}), connect(t, addr, constant.ClientConfig{})
	pushes := make(chan []uint64, 16)
	caller.cache.RegisterCallback(util.GetGroupName(service, group), "", new(func(hosts []model.Instance, _ error) { pushes <- ports(hosts) }))
	if _, err := caller.Subscribe(service, group, ""); err != nil {
		t.Fatal(err)
	}
	hears := func(change func(), want ...uint64) {
		t.Helper()
		change()
		for {
			select {
			case got := <-pushes:
				if slices.Equal(got, want) {
					return
				}
			case <-time.After(time.Minute):
				t.Fatalf("no push of %v", want)
			}
		}
	}
	hears(func() { provider.must(provider.RegisterInstance(service, group, instance(1, ""))) }, 1)
	hears(provider.close)
}

// Refusals are tested through the module: one makes the SDK reconnect, where it has data races.
func TestTheSDKCanLogIn(t *testing.T) {
	t.Parallel()
	addr := start(t, Options{Username: "app", Password: "right"}).Addr()
	user := connect(t, addr, constant.ClientConfig{Username: "app", Password: "right"})
	user.must(user.RegisterInstance("orders", group, instance(1, "")))
	user.expect("orders", group, "", 1)
}
