package nacos_test

import (
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	lookup "github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func tcp(ip string, port int) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip), Port: port} }

func ownServer(lc fx.Lifecycle) { lc.Append(fx.StopHook(func() {})) }

func TestAWithdrawnReplicaIsUnlistedUntilItIsRestored(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	app := apptest.Start(t, registry.app())
	for range 2 {
		registry.await(httpAddr(app))
		check(t, app.Container.Withdraw(t.Context()))
		registry.wantEmpty()
		check(t, app.Container.Restore(t.Context()))
	}
	check(t, app.Container.Withdraw(t.Context()))
	haltCleanly(t, app)
	registry.wantEmpty()
}

func TestTheRealPortIsListedFromStartUntilStop(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry, pause := anyRegistry(t), newPause()
	app := apptest.Start(t, registry.app(), pause.option(), config.Set("http.addr", "127.0.0.1:0"))
	registry.await(httpAddr(app))
	if report := pause.halt(app, registry.wantEmpty); !report.Clean() {
		t.Errorf("the stop was not clean: %+v", report)
	}
}

func TestOneReplicaLeavesAndTheOtherStays(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	stays, leaves := apptest.Start(t, registry.app()), apptest.Start(t, registry.app())
	apptest.Eventually(t, "both are listed", func() bool { return len(registry.addrs()) == 2 })
	haltCleanly(t, leaves)
	registry.await(httpAddr(stays))
}

func TestTheSettingsAndAdjustDescribeTheInstance(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	app := apptest.Start(t, registry.app(),
		config.Set("nacos.namespace", "staging"),
		config.Set("nacos.group", "shop"),
		config.Set("nacos.cluster", "east"),
		config.Set("nacos.weight", "2.5"),
		config.Set("nacos.metadata", `note=say "hi" & 你好`),
		config.Adjust("nacos", func(in *model.Instance) { in.Metadata["version"] = "7" }),
	)
	registry.query.Set("groupName", "shop")
	registry.query.Set("clusterName", "east")
	registry.wantEmpty()
	registry.query.Set("namespaceId", "staging")
	registry.await(httpAddr(app))

	in := registry.instances()[0]
	metadata := map[string]string{"note": `say "hi" & 你好`, "version": "7"}
	if in.ClusterName != "east" || in.Weight != 2.5 || !maps.Equal(in.Metadata, metadata) || !in.Healthy || !in.Enable || !in.Ephemeral {
		t.Errorf("registered %+v", in)
	}
	haltCleanly(t, app)
	registry.wantEmpty()
}

func TestNoNamespaceIsThePublicOneForCallersToo(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	app := apptest.Start(t, registry.app(), config.Set("nacos.namespace", "public"))
	registry.await(httpAddr(app))
	var orders *http.Client
	apptest.Start(t, registry.module(), config.Set("nacos.register", "false"), lookup.Module("orders"),
		config.Set("client.orders.service", registry.service()), fx.Populate(fx.Annotate(&orders, fx.ParamTags(`name:"orders"`))))
	res, err := orders.Get("http://orders/")
	check(t, err)
	check(t, res.Body.Close())
}

func TestTLSIsAnnouncedAsSpringReadsIt(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, cert, key := apptest.Certs(t)
	https := fx.Options(httpserver.Module(), config.Set("http.tls.cert_file", cert), config.Set("http.tls.key_file", key))
	secureGRPC := hook(lifecycle.Hook{Name: "grpc", Stage: lifecycle.Server, Addr: func() net.Addr { return tcp("::", 83) }, TLS: func() bool { return true }})
	for name, tc := range map[string]struct {
		app  fx.Option
		want string
	}{
		"HTTPS":                      {https, "true"},
		"secure gRPC alone":          {secureGRPC, "true"},
		"plain HTTP and secure gRPC": {fx.Options(httpserver.Module(), secureGRPC), ""},
		"the metadata wins":          {fx.Options(https, config.Set("nacos.metadata", "secure=false")), "false"},
	} {
		t.Run(name, func(t *testing.T) {
			registry := anyRegistry(t)
			apptest.Start(t, registry.module(), tc.app)
			apptest.Eventually(t, "the instance is listed", func() bool { return len(registry.addrs()) == 1 })
			if got := registry.instances()[0].Metadata["secure"]; got != tc.want {
				t.Errorf("secure is %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAConcreteAddressIsRegistered(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for name, tc := range map[string]struct {
		app  fx.Option
		want string
	}{
		"every IPv4 interface": {serverAt("web", tcp("0.0.0.0", 81)), "127.0.0.1:81"},
		"every interface":      {serverAt("web", tcp("::", 81)), "127.0.0.1:81"},
		"no IP":                {serverAt("web", tcp("", 81)), "127.0.0.1:81"},
		"one interface":        {serverAt("web", tcp("127.0.0.2", 81)), "127.0.0.2:81"},
		"IPv6":                 {serverAt("web", tcp("::1", 81)), "[::1]:81"},
		"advertised IP":        {fx.Options(serverAt("web", tcp("::", 81)), config.Set("nacos.advertise_ip", "127.0.0.3")), "127.0.0.3:81"},
		"advertised port":      {fx.Options(serverAt("web", tcp("::", 81)), config.Set("nacos.advertise_port", "82")), "127.0.0.1:82"},
		"HTTP beside gRPC":     {fx.Options(serverAt("web", tcp("::", 81)), serverAt("grpc", tcp("::", 83))), "127.0.0.1:81"},
		"gRPC alone":           {serverAt("grpc", tcp("::", 83)), "127.0.0.1:83"},
		"a plain hook":         {fx.Options(fx.Invoke(ownServer), lifecycle.Assign(ownServer, lifecycle.Server), config.Set("nacos.advertise_port", "84")), "127.0.0.1:84"},
		"the chosen server":    {fx.Options(serverAt("web", tcp("::", 81)), serverAt("rpc", tcp("::", 83)), config.Set("nacos.server", "rpc")), "127.0.0.1:83"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := anyRegistry(t)
			app := apptest.Start(t, registry.module(), tc.app)
			registry.await(tc.want)
			haltCleanly(t, app)
		})
	}
}

func TestAMistakeFailsTheStartAndNamesTheFix(t *testing.T) {
	t.Parallel()
	registry := anyRegistry(t)
	module := registry.module() // first, so that the settings below win
	web := serverAt("web", tcp("127.0.0.1", 81))
	with := func(key, value string) fx.Option { return fx.Options(web, config.Set("nacos."+key, value)) }
	for want, option := range map[string]fx.Option{
		"add httpserver.Module()":              hook(lifecycle.Hook{Name: "probes", Stage: lifecycle.Monitor, Addr: func() net.Addr { return tcp("::", 81) }}),
		"set nacos.server to one of: rpc, web": fx.Options(web, serverAt("rpc", tcp("::", 82))),
		"set nacos.advertise_port":             fx.Options(fx.Invoke(ownServer), lifecycle.Assign(ownServer, lifecycle.Server)),
		"listens on /run/app.sock":             serverAt("web", &net.UnixAddr{Name: "/run/app.sock"}),
		"must stay ephemeral":                  fx.Options(web, config.Adjust("nacos", func(in *model.Instance) { in.Ephemeral = false })),
		`"grpc", but the servers are: web`:     with("server", "grpc"),
		"set nacos.service":                    with("service", ""),
		"give the group in nacos.group":        with("service", "shop@@orders"),
		"cannot be empty":                      with("group", ""),
		"weight is -1":                         with("weight", "-1"),
		"weight is NaN":                        with("weight", ".nan"),
		"set both":                             with("password", "hunter2"),
		"more than 0":                          with("stop_timeout", "0s"),
		`advertise_ip is "0.0.0.0"`:            with("advertise_ip", "0.0.0.0"),
		"with no port":                         with("advertise_ip", "127.0.0.1:80"),
		"addrs is empty":                       with("addrs", ","),
		"item 1: want host:port":               with("addrs", "127.0.0.1"),
		"no scheme, user or path":              with("addrs", "http://app:hunter2@127.0.0.1:1"),
		"a port from 1 to 64535":               with("addrs", "127.0.0.1:65000"),
		"context_path is not a path":           with("context_path", "http://app:hunter2@127.0.0.1/nacos"),
		"tls.ca_file":                          with("tls.ca_file", "missing.pem"),
	} {
		t.Run(want, func(t *testing.T) {
			err := apptest.New(t, module, option).Start(t.Context())
			wantError(t, err, want)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in: %v", err)
			}
		})
	}
	registry.wantEmpty()
}

func TestTwentyCyclesLeaveNothingBehind(t *testing.T) {
	tier.Long(t)
	apptest.NoLeaks(t)
	registry := anyRegistry(t)
	for range 20 {
		app := apptest.Start(t, registry.app())
		registry.await(httpAddr(app))
		haltCleanly(t, app)
		registry.wantEmpty()
	}
}
