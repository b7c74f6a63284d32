package redis_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/test/tier"
)

var must = storetest.Must

func set(pairs ...string) fx.Option { return storetest.Set("redis", pairs...) }

func start(t *testing.T, opts ...fx.Option) (app *apptest.App, client goredis.UniversalClient) {
	t.Helper()
	app = apptest.Start(t, redis.Module(), fx.Populate(&client), fx.Options(opts...))
	return app, client
}

func awaitRunning(t *testing.T, app *apptest.App) {
	t.Helper()
	apptest.Eventually(t, "one command runs", func() bool { return storetest.Status(t, app, "redis").Work.Running == 1 })
}

func TestStopWaitsForACommandInFlight(t *testing.T) {
	t.Parallel()
	for name, pop := range map[string]func(context.Context, goredis.UniversalClient, string) error{
		"plain": func(ctx context.Context, c goredis.UniversalClient, key string) error {
			return c.BRPop(ctx, time.Minute, key).Err()
		},
		"pipeline": func(ctx context.Context, c goredis.UniversalClient, key string) error {
			pipe := c.Pipeline()
			pipe.BRPop(ctx, time.Minute, key)
			_, err := pipe.Exec(ctx)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, key, stack := t.Context(), storetest.Name(), devstack.ForTest(t, devstack.Redis)
			_, other := start(t, stack.Option())
			app, client := start(t, stack.Option(), storetest.WhileStopping(func() error { return other.LPush(ctx, key, "x").Err() }))
			popped := make(chan error, 1)
			go func() { popped <- pop(ctx, client, key) }()
			awaitRunning(t, app)

			storetest.Halt(t, app)
			must(t, <-popped)
			report, _ := app.Container.Report()
			if step, _ := report.Step("redis"); step.Finished != 1 || step.Abandoned != 0 {
				t.Errorf("report = %+v, want 1 finished", step)
			}
			if err := pop(ctx, client, key); !errors.Is(err, goredis.ErrClosed) {
				t.Errorf("after the stop: %v", err)
			}
		})
	}
}

func TestStopWaitsForAWatchBetweenItsCommands(t *testing.T) {
	t.Parallel()
	watchDuringStop(t, devstack.ForTest(t, devstack.Redis).Option())
}

func watchDuringStop(t *testing.T, settings fx.Option) {
	ctx, key := t.Context(), storetest.Name()
	watching, resume, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	app, client := start(t, settings, storetest.WhileStopping(func() error {
		close(resume)
		return <-done
	}))
	go func() {
		done <- client.Watch(ctx, func(tx *goredis.Tx) error {
			close(watching)
			<-resume
			_, err := tx.TxPipelined(ctx, func(p goredis.Pipeliner) error { return p.Set(ctx, key, 1, time.Minute).Err() })
			return err
		}, key)
	}()
	<-watching
	storetest.Halt(t, app)
}

func TestEndlessBRPOPIsCutOffAndReported(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	app, client := start(t, devstack.ForTest(t, devstack.Redis).Option(), storetest.ShortStop())
	popped := make(chan error, 1)
	go func() { popped <- client.BRPop(context.Background(), 0, storetest.Name()).Err() }()
	awaitRunning(t, app)
	storetest.Forced(t, app, "redis", "commands cut off: 1")
	if err := <-popped; err == nil {
		t.Error("BRPOP succeeded")
	}
}

func TestLoopOfBlockingReadsEndsBetweenTwoOfThem(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	app, client := start(t, devstack.ForTest(t, devstack.Redis).Option())
	ended := make(chan error, 1)
	go func() {
		for key := storetest.Name(); ; {
			if err := client.BRPop(t.Context(), time.Second, key).Err(); !errors.Is(err, goredis.Nil) {
				ended <- err
				return
			}
		}
	}()
	awaitRunning(t, app)
	storetest.Halt(t, app)
	if err := <-ended; !errors.Is(err, goredis.ErrClosed) {
		t.Errorf("the loop ended with %v", err)
	}
}

func TestSubscriptionEndsWithTheStopAndDoesNotHoldIt(t *testing.T) {
	t.Parallel()
	app, client := start(t, devstack.ForTest(t, devstack.Redis).Option())
	sub := client.Subscribe(t.Context(), storetest.Name())
	defer sub.Close()
	_, err := sub.Receive(t.Context())
	must(t, err)
	messages := sub.Channel()
	storetest.Halt(t, app)
	if msg, open := <-messages; open {
		t.Errorf("received %v", msg)
	}
}

func TestCallersDeadlineEndsABlockingRead(t *testing.T) {
	t.Parallel()
	_, client := start(t, devstack.ForTest(t, devstack.Redis).Option())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := client.BRPop(ctx, 30*time.Second, storetest.Name()).Err(); err == nil || errors.Is(err, goredis.Nil) {
		t.Errorf("error = %v, want a timeout", err)
	}
}

func TestTwentyCyclesLeaveNothing(t *testing.T) {
	twentyCycles(t, devstack.ForTest(t, devstack.Redis).Option())
}

func twentyCycles(t *testing.T, settings fx.Option) {
	apptest.NoLeaks(t)
	for range 20 {
		app, client := start(t, settings)
		_, err := client.Pipelined(t.Context(), func(p goredis.Pipeliner) error { return p.Exists(t.Context(), "k").Err() })
		must(t, err)
		storetest.Halt(t, app)
	}
}

func TestNamedClientHasItsOwnSettingsAndStep(t *testing.T) {
	t.Parallel()
	ctx, key, stack := t.Context(), storetest.Name(), devstack.ForTest(t, devstack.Redis)
	var named struct {
		fx.In
		Client goredis.UniversalClient `name:"cache"`
	}
	app, client := start(t, stack.Option(), redis.Named("cache"), fx.Populate(&named),
		set("named.cache.addrs", stack.Settings()["redis.addrs"], "named.cache.db", "1"))
	must(t, named.Client.Set(ctx, key, 1, time.Minute).Err())
	if err := client.Get(ctx, key).Err(); !errors.Is(err, goredis.Nil) {
		t.Errorf("database 0 has the key: %v", err)
	}
	if work := storetest.Status(t, app, "redis.cache").Work; work != (lifecycle.Work{Finished: 2}) {
		t.Errorf("work = %+v, want PING and SET finished", work)
	}
	storetest.Halt(t, app)
	if err := named.Client.Ping(ctx).Err(); !errors.Is(err, goredis.ErrClosed) {
		t.Errorf("after the stop: %v", err)
	}
}

func TestIdleConnectionsAreDialledAtTheStartNotInTheConstructor(t *testing.T) {
	t.Parallel()
	var dials atomic.Int64
	app := apptest.New(t, redis.Module(), devstack.ForTest(t, devstack.Redis).Option(),
		config.Adjust("redis", func(o *goredis.UniversalOptions) {
			o.MinIdleConns = 3
			o.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
				dials.Add(1)
				return (&net.Dialer{}).DialContext(ctx, network, addr)
			}
		}))
	time.Sleep(100 * time.Millisecond) // for a dial that should not come
	if n := dials.Load(); n != 0 {
		t.Errorf("%d dials before the start", n)
	}
	must(t, app.Start(t.Context()))
	apptest.Eventually(t, "three connections", func() bool { return dials.Load() >= 3 })
	storetest.Halt(t, app)
}

func TestClientCanBeUsedInAnInvoke(t *testing.T) {
	t.Parallel()
	start(t, devstack.ForTest(t, devstack.Redis).Option(),
		config.Adjust("redis", func(o *goredis.UniversalOptions) { o.MinIdleConns = 1 }),
		fx.Invoke(func(c goredis.UniversalClient) error { return c.Ping(t.Context()).Err() }))
}

func TestAppIsBuiltWithNoSettings(t *testing.T) {
	t.Parallel()
	must(t, apptest.New(t, redis.Module(), redis.Named("cache")).Err())
}

func TestAbsentServerFailsTheStartWithItsAddress(t *testing.T) {
	tier.Slow(t)
	apptest.NoLeaks(t)
	frozen, _ := storetest.Silent(t)
	for mode, settings := range map[string]fx.Option{"single": set(), "cluster": set("cluster", "true"), "sentinel": set("sentinel.master", "m")} {
		for addr, cause := range map[string]string{storetest.Nowhere: "connection refused", frozen: "no answer"} {
			t.Run(mode+", "+cause, func(t *testing.T) {
				t.Parallel()
				app := apptest.New(t, redis.Module(), settings, set("addrs", addr, "password", storetest.Secret, "start_timeout", "1s"))
				storetest.StartFails(t, app, "cannot reach", "redis", " at "+addr+" within 1s (redis.start_timeout)", cause)
			})
		}
	}
}

func TestFrozenSentinelDoesNotHoldAStartThatHasFailed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	frozen, _ := storetest.Silent(t)
	app := apptest.New(t, redis.Module(), set("addrs", frozen, "sentinel.master", "m", "start_timeout", "1s"), config.Set("startup.timeout", "30s"),
		config.Adjust("redis", func(o *goredis.UniversalOptions) { o.DialTimeout, o.ReadTimeout = 40*time.Second, 40*time.Second }))
	storetest.StartFails(t, app, "within 1s (redis.start_timeout)")
}

func TestStartWaitsForAServerThatIsLoading(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	server.SetError("LOADING Redis is loading the dataset in memory")
	app := apptest.New(t, redis.Module(), set("addrs", server.Addr()))
	started := make(chan error, 1)
	go func() { started <- app.Start(t.Context()) }()
	apptest.Eventually(t, "the start waits", func() bool { return strings.Contains(app.Logs(), "retrying") })
	server.SetError("")
	must(t, <-started)
}

func TestEmbeddedServerThatDemandsTLSAndAPassword(t *testing.T) {
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	pair, err := tls.LoadX509KeyPair(cert, key)
	must(t, err)
	server, err := miniredis.RunTLS(&tls.Config{Certificates: []tls.Certificate{pair}})
	must(t, err)
	t.Cleanup(server.Close)
	server.RequireUserAuth("app", storetest.Secret)
	settings := set("addrs", server.Addr(), "username", "app", "tls.ca_file", ca, "password_file", storetest.File(t, storetest.Secret))

	start(t, settings)
	refuses(t, server.Addr(), "WRONGPASS", settings, set("password_file", storetest.File(t, storetest.Secret+"!")))
	refuses(t, server.Addr(), "certificate", settings, set("tls.ca_file", "", "tls.enabled", "true"))
}

// refuses checks that the start fails at the first attempt, naming the server and the cause.
func refuses(t *testing.T, addr, cause string, settings ...fx.Option) {
	t.Helper()
	storetest.Refused(t, apptest.New(t, redis.Module(), fx.Options(settings...)), "redis", addr, cause)
}

func TestUnreadableTLSFileFailsTheStartAndNothingIsSentInPlainText(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	server := miniredis.RunT(t)
	var client goredis.UniversalClient
	app := apptest.New(t, redis.Module(), fx.Populate(&client), set("addrs", server.Addr(), "tls.ca_file", "/no/ca.pem"))
	if err := client.Ping(t.Context()).Err(); err == nil || server.TotalConnectionCount() > 0 {
		t.Errorf("it connected: %v", err)
	}
	storetest.StartFails(t, app, "redis.tls.ca_file", "/no/ca.pem")
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range [][]string{ // the error, then the settings
		{"entry 1 is not host:port", "addrs", "redis://:" + storetest.Secret + "@127.0.0.1:1/0"},
		{"entry 1 is not host:port", "addrs", storetest.Secret + "@127.0.0.1:1"},
		{"entry 2 is not host:port", "addrs", "127.0.0.1:1,localhost"},
		{"choose one", "cluster", "true", "sentinel.master", "m"},
		{"set sentinel.master", "sentinel.password", storetest.Secret},
		{"only database 0", "addrs", "127.0.0.1:1,127.0.0.1:2", "db", "1"},
		{"negative", "pool_size", "-1"},
		{"must be positive", "start_timeout", "0s"},
	} {
		err := apptest.New(t, redis.Module(), set(c[1:]...)).Err()
		if err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), storetest.Secret) {
			t.Errorf("%q: %v", c[1:], err)
		}
	}
}
