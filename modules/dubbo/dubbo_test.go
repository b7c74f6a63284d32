package dubbo_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/dubbo"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

func ExampleModule() {
	type params struct {
		fx.In
		Stock *grpc.ClientConn `name:"stock"` // for the client that protoc has generated
	}
	app := fx.New(fx.NopLogger, lifecycle.Module(),
		nacos.Module(),
		dubbo.Module(),
		client.Module("stock"),
		config.Set("client.stock.registry", "dubbo"), config.Set("client.stock.service", "com.example.shop.Stock:1.0.0"),
		config.Set("nacos.register", "false"), fx.Invoke(func(params) {}))
	fmt.Println(app.Err())
	// Output: <nil>
}

// callerOf starts an app with a client for the service's key.
func callerOf(t *testing.T, registry, addr, key string) (conn *grpc.ClientConn) {
	apptest.Start(t, registries[registry], dubbo.Module(), client.Module("stock"), fx.Populate(fx.Annotate(&conn, fx.ParamTags(`name:"stock"`))),
		config.Set(registry+".addrs", addr), config.Set(registry+".register", "false"), config.Set("client.stock.registry", "dubbo"), config.Set("client.stock.service", key))
	return conn
}

func call(ctx context.Context, conn *grpc.ClientConn, method, id string) (provider string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var reply wrapperspb.StringValue
	err := conn.Invoke(ctx, "/shop.v1.Stock/"+method, wrapperspb.String(id), &reply)
	return reply.GetValue(), err
}

func provider(addr, name string, settings ...string) fx.Option {
	options := []fx.Option{httpserver.Module(), grpcserver.Module(), nacos.Module(), dubbo.Module(), serveStock(name), config.Set("nacos.addrs", addr), config.Set("nacos.service", name)}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		options = append(options, config.Set(key, value))
	}
	return fx.Options(options...)
}

func nacosAddr(t *testing.T) string {
	return devstack.ForTest(t, devstack.Nacos).Settings()["nacos.addrs"]
}

func TestEveryEntryIsAnnouncedBesideTheServicesOwnAndWithdrawnWithIt(t *testing.T) {
	t.Parallel()
	addr, name := nacosAddr(t), "s"+rand.Text()
	app := apptest.Start(t, provider(addr, name, "dubbo.version=1.0", "dubbo.group="+name))
	steps := map[string]string{name: "http", name + "-dubbo": "grpc", "providers:" + javaInterface + ":1.0:" + name: "grpc"}
	expect := func(listed bool) {
		t.Helper()
		for service, step := range steps {
			instances, err := realserver.NacosInstances(t.Context(), addr, url.Values{"serviceName": {service}})
			if err != nil || (len(instances) == 1) != listed || listed && fmt.Sprint("127.0.0.1:", instances[0].Port) != app.Container.Addr(step).String() {
				t.Errorf("%s lists %+v, %v", service, instances, err)
			}
			if !strings.Contains(app.Logs(), "service="+service+" ") {
				t.Errorf("the log does not name %s", service)
			}
		}
	}
	expect(true)
	apptest.Check(t, app.Container.Withdraw(t.Context()))
	expect(false)
	apptest.Check(t, app.Container.Restore(t.Context()))
	expect(true)
	_, err := app.Halt()
	apptest.Check(t, err)
	expect(false)
}

func TestTheClientFindsProvidersBothWaysAndKeepsToVersionGroupAndWeight(t *testing.T) {
	t.Parallel()
	addr, group := nacosAddr(t), "g"+rand.Text()
	for name, settings := range map[string][]string{
		"light": {"dubbo.register_mode=interface", "dubbo.weight=100"}, "heavy": {"dubbo.register_mode=instance", "dubbo.weight=300"},
		"version": {"dubbo.version=2"}, "group": {"dubbo.group=other"}, "idle": {"dubbo.weight=0"},
	} {
		apptest.Start(t, provider(addr, name+group, append([]string{"dubbo.version=1", "dubbo.group=" + group}, settings...)...))
	}
	conn, answers := callerOf(t, "nacos", addr, group+"/"+javaInterface+":1"), map[string]int{}
	for range 2000 {
		answers[strings.TrimSuffix(must(call(t.Context(), conn, "Take", "")), group)]++
	}
	if len(answers) != 2 || answers["light"] < 350 || answers["light"] > 650 {
		t.Errorf("the answers came from %v", answers)
	}
}

func TestAHandlerThatPassesOnAProvidersRefusalRunsOnce(t *testing.T) {
	t.Parallel()
	addr, group := nacosAddr(t), "g"+rand.Text()
	var runs atomic.Int64
	relay := []grpc.ServerOption{grpc.ChainUnaryInterceptor(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
		runs.Add(1)
		return nil, status.Error(codes.Unimplemented, "Invoker for gRPC not found")
	})}
	for range 2 {
		apptest.Start(t, provider(addr, group, "dubbo.group="+group, "dubbo.weight=0"), fx.Supply(relay)) // with no other, Dubbo calls one of weight 0
	}
	if _, err := call(t.Context(), callerOf(t, "nacos", addr, group+"/"+javaInterface), "Take", ""); status.Code(err) != codes.Unimplemented || runs.Load() != 1 {
		t.Errorf("it ran %d times: %v", runs.Load(), err)
	}
}

func TestCallsGoOnWhenAnotherApplicationTakesOver(t *testing.T) {
	t.Parallel()
	addr, group := nacosAddr(t), "g"+rand.Text()
	old := apptest.Start(t, provider(addr, "old"+group, "dubbo.group="+group, "dubbo.register_mode=instance"))
	conn := callerOf(t, "nacos", addr, group+"/"+javaInterface)
	apptest.Start(t, provider(addr, "new"+group, "dubbo.group="+group, "dubbo.register_mode=instance"))
	withdrawn := make(chan error, 1)
	go func() { withdrawn <- old.Container.Withdraw(t.Context()) }()
	for name := ""; name != "new"+group; time.Sleep(time.Millisecond) {
		var err error
		name, err = call(t.Context(), conn, "Take", "")
		apptest.Check(t, err)
	}
	apptest.Check(t, <-withdrawn)
}

// Consumers prefer discovery by application, and would send every call to the one provider that has it.
func TestItStaysListedByInterfaceAloneBesideAProviderThatIs(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]int{"interface": 0, "all": 1} {
		addr, group := nacosAddr(t), "g"+rand.Text()
		named := config.Adjust("dubbo", func(c *dubbo.Config) {
			c.Services = map[string]dubbo.ServiceConfig{"shop.v1.Stock": {Interface: "shop.v1.Stock"}}
		})
		apptest.Start(t, provider(addr, "java"+group, "dubbo.group="+group, "dubbo.register_mode="+mode), named)
		apptest.Start(t, provider(addr, group, "dubbo.group="+group), named)
		if listed := must(realserver.NacosInstances(t.Context(), addr, url.Values{"serviceName": {group + "-dubbo"}})); len(listed) != want {
			t.Errorf("beside the mode %s, its application lists %v", mode, listed)
		}
	}
}

func TestTheWaitCoversDubbosDelay(t *testing.T) {
	for most, want := range map[string]time.Duration{"38s": 7 * time.Second, "3s": 3 * time.Second} {
		plan, err := apptest.New(t, provider("127.0.0.1:1", "s", "shutdown.wait.max="+most, "shutdown.timeout=65s")).Container.Plan()
		if err != nil || plan.Wait.Min != want {
			t.Errorf("under a maximum of %s: %+v, %v", most, plan.Wait, err)
		}
	}
}

func TestWhatWouldMisleadCallersFailsTheStart(t *testing.T) {
	addr := nacosAddr(t)
	for setting, want := range map[string]string{
		"dubbo.application=s":   "both s",
		"dubbo.version=1&x=y":   "is not of the form",
		"dubbo.weight=-1":       "weight of shop.v1.Stock is -1",
		"dubbo.register_mode=x": "want all, interface or instance",
	} {
		apptest.WantError(t, apptest.New(t, provider(addr, "s", setting)).Start(t.Context()), want)
	}
	mistyped := config.Adjust("dubbo", func(c *dubbo.Config) { c.Services = map[string]dubbo.ServiceConfig{"shop.Stock": {Hidden: true}} })
	apptest.WantError(t, apptest.New(t, provider(addr, "s"), mistyped).Start(t.Context()), "dubbo.services has shop.Stock", "shop.v1.Stock")
}
