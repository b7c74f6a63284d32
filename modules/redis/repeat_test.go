package redis_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

// An increment adds 1 to a key, in one of the ways to send a command.
type increment func(ctx context.Context, c goredis.UniversalClient, key string) error

func pipelined(run func(goredis.UniversalClient, context.Context, func(goredis.Pipeliner) error) ([]goredis.Cmder, error)) increment {
	return func(ctx context.Context, c goredis.UniversalClient, key string) error {
		_, err := run(c, ctx, func(p goredis.Pipeliner) error {
			p.Exists(ctx, key)
			p.Incr(ctx, key)
			return nil
		})
		return err
	}
}

var increments = map[string]increment{
	"command": func(ctx context.Context, c goredis.UniversalClient, key string) error { return c.Incr(ctx, key).Err() },
	"Do": func(ctx context.Context, c goredis.UniversalClient, key string) error {
		return c.Do(ctx, "INCR", key).Err()
	},
	"script": func(ctx context.Context, c goredis.UniversalClient, key string) error {
		return c.Eval(ctx, "return redis.call('incr', KEYS[1])", []string{key}).Err()
	},
	"pipeline":    pipelined(goredis.UniversalClient.Pipelined),
	"transaction": pipelined(goredis.UniversalClient.TxPipelined),
	"automatic pipeline": func(ctx context.Context, c goredis.UniversalClient, key string) error {
		auto, err := c.AsyncAutoPipeline()
		if err != nil {
			return err
		}
		return auto.Incr(ctx, key).Err()
	},
	"straight to a node": func(ctx context.Context, c goredis.UniversalClient, key string) (err error) {
		if cluster, ok := c.(*goredis.ClusterClient); ok {
			c, err = cluster.MasterForKey(ctx, key)
		}
		if err != nil {
			return err
		}
		return c.Incr(ctx, key).Err()
	},
}

func maxRetries(n int) fx.Option {
	return config.Adjust("redis", func(o *goredis.UniversalOptions) { o.MaxRetries = n })
}

func onEachTopology(t *testing.T, test func(t *testing.T, settings fx.Option)) {
	t.Run("embedded", func(t *testing.T) { test(t, set("addrs", miniredis.RunT(t).Addr())) })
	t.Run("embedded cluster", func(t *testing.T) { test(t, set("addrs", miniredis.RunT(t).Addr(), "cluster", "true")) })
	t.Run("one server", func(t *testing.T) {
		test(t, set("addrs", realserver.ForTest(t, realserver.Redis, realserver.Options{}).Addr()))
	})
	t.Run("cluster", func(t *testing.T) {
		test(t, set("addrs", realserver.RedisCluster(t, realserver.Options{})[0].Addr(), "cluster", "true"))
	})
	t.Run("sentinel", func(t *testing.T) {
		sentinel, _, _ := realserver.RedisSentinel(t, realserver.Options{}, realserver.Options{})
		settings := set("addrs", sentinel.Addr(), "sentinel.master", realserver.Master)
		test(t, settings)
		t.Run("as a cluster", func(t *testing.T) {
			lostWriteRunsOnce(t, fx.Options(settings, config.Adjust("redis", func(o *goredis.UniversalOptions) { o.IsClusterMode = true })))
		})
	})
}

func wantValue(t *testing.T, client goredis.UniversalClient, what, key, want string) {
	t.Helper()
	if got, err := client.Get(t.Context(), key).Result(); got != want {
		t.Errorf("%s: the key holds %q, want %q: %v", what, got, want, err)
	}
}

func TestOnlyWhatCannotRunTwiceIsRepeated(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	onEachTopology(t, func(t *testing.T, settings fx.Option) {
		t.Run("a write whose reply is lost fails and has run once", func(t *testing.T) { lostWriteRunsOnce(t, settings) })
		t.Run("so too with MaxRetries", func(t *testing.T) { lostWriteRunsOnce(t, fx.Options(settings, maxRetries(5))) })
		t.Run("a read whose reply is lost is repeated", func(t *testing.T) { lostReadIsRepeated(t, settings) })
		t.Run("a write that is refused is repeated", func(t *testing.T) { refusedWriteIsRepeated(t, settings) })
		t.Run("a write that has run is not repeated with one that was refused", func(t *testing.T) { partlyRefused(t, settings) })
		t.Run("a write that got no connection is repeated", func(t *testing.T) { unsentWriteIsRepeated(t, settings) })
	})
}

func lostWriteRunsOnce(t *testing.T, settings fx.Option) {
	client, network := startFaulty(t, settings)
	for name, increment := range increments {
		for want, fault := range map[error]fault{io.EOF: lostReply, os.ErrDeadlineExceeded: lateReply} {
			key := storetest.Name()
			network.spoil(key, fault)
			if err := increment(t.Context(), client, key); !errors.Is(err, want) {
				t.Errorf("%s: error = %v, want %v", name, err, want)
			}
			wantValue(t, client, name, key, "1")
		}
	}
}

func lostReadIsRepeated(t *testing.T, settings fx.Option) {
	ctx, key := t.Context(), storetest.Name()
	client, network := startFaulty(t, settings)
	must(t, client.Set(ctx, key, "tea", 0).Err())

	network.spoil(key, lostReply, lateReply)
	wantValue(t, client, "a command", key, "tea")
	network.spoil(key, lostReply)
	must(t, client.Do(ctx, "STRLEN", key).Err())
	network.spoil(key, lostReply)
	must(t, client.Echo(ctx, key).Err())
	network.spoil(key, lostReply, lateReply)
	_, err := client.Pipelined(ctx, func(p goredis.Pipeliner) error {
		p.Get(ctx, key)
		p.TTL(ctx, key)
		return nil
	})
	must(t, err)
}

func refusedWriteIsRepeated(t *testing.T, settings fx.Option) {
	client, network := startFaulty(t, settings)
	for _, refusal := range []string{
		"-LOADING Redis is loading the dataset in memory",
		"-READONLY You can't write against a read only replica.",
		"-TRYAGAIN Multiple keys request during rehashing of slot",
		"-CLUSTERDOWN The cluster is down",
	} {
		for _, name := range []string{"command", "Do", "script", "pipeline", "automatic pipeline"} {
			key := storetest.Name()
			network.spoil(key, answers(refusal))
			if err := increments[name](t.Context(), client, key); err != nil {
				t.Errorf("%s, %s: %v", name, refusal, err)
			}
			wantValue(t, client, name, key, "1")

			key = storetest.Name()
			network.spoil(key, answers(refusal), lostReply)
			if err := increments[name](t.Context(), client, key); !errors.Is(err, io.EOF) {
				t.Errorf("%s, %s and then a lost reply: error = %v", name, refusal, err)
			}
			wantValue(t, client, name, key, "1")
		}
	}
}

func partlyRefused(t *testing.T, settings fx.Option) {
	ctx, key := t.Context(), storetest.Name()
	client, network := startFaulty(t, settings)
	network.spoil(key, answersFirst("-TRYAGAIN Multiple keys request during rehashing of slot"))
	pipe := client.Pipeline()
	refused, ran := pipe.IncrBy(ctx, key, 10), pipe.Incr(ctx, key)
	if _, err := pipe.Exec(ctx); err == nil || !goredis.IsTryAgainError(refused.Err()) || ran.Err() != nil {
		t.Errorf("got %v and %v: %v", refused, ran, err)
	}
	wantValue(t, client, "a pipeline", key, "1")

	err := client.Eval(ctx, "redis.call('incr', KEYS[1]) return redis.error_reply('TRYAGAIN later')", []string{key}).Err()
	apptest.WantError(t, err, "TRYAGAIN later")
	wantValue(t, client, "a script with an error of its own", key, "2")
}

func unsentWriteIsRepeated(t *testing.T, settings fx.Option) {
	var refusals atomic.Int64
	network := &network{}
	_, client := start(t, settings, network.option(), config.Adjust("redis", func(o *goredis.UniversalOptions) {
		dial := o.Dialer
		o.DialerRetries, o.ConnMaxLifetime = 1, 1 // Each command dials, once.
		o.Dialer = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			if refusals.Add(-1) >= 0 {
				addr = storetest.Nowhere
			}
			return dial(ctx, kind, addr)
		}
	}))
	for _, name := range []string{"command", "script", "pipeline", "transaction"} {
		key := storetest.Name()
		refusals.Store(1)
		must(t, increments[name](t.Context(), client, key))
		network.spoil("hello", lostReply)
		must(t, increments[name](t.Context(), client, key))
		wantValue(t, client, name, key, "2")
	}
}

func TestMaxRetriesLimitsTheRepeatsOfWhatIsSafe(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	at := set("addrs", miniredis.RunT(t).Addr())
	for setting, want := range map[int]int64{-1: 1, 0: 4, 1: 2, 5: 6} {
		client, network := startFaulty(t, at, maxRetries(setting))
		network.spoil("tea", slices.Repeat([]fault{lostReply}, 10)...)
		if err := client.Get(t.Context(), "tea").Err(); !errors.Is(err, io.EOF) || network.sent.Load() != want {
			t.Errorf("MaxRetries %d: %d attempts, want %d; error: %v", setting, network.sent.Load(), want, err)
		}
	}
}

func TestRedirectedWriteRunsOnce(t *testing.T) {
	t.Parallel()
	nodes := realserver.RedisCluster(t, realserver.Options{})
	client, network := startFaulty(t, set("addrs", nodes[0].Addr(), "cluster", "true"))
	for _, redirect := range []string{"-MOVED 1 ", "-ASK 1 "} {
		for _, name := range []string{"command", "script", "pipeline", "transaction"} {
			key := storetest.Name()
			owner, err := client.(*goredis.ClusterClient).MasterForKey(t.Context(), key)
			must(t, err)
			answer := redirect + owner.Options().Addr
			redirected := answers(answer)
			if name == "transaction" {
				redirected = func(server net.Conn, _ []byte) io.Reader {
					return io.MultiReader(strings.NewReader("+OK\r\n"+answer+"\r\n"+answer+"\r\n-EXECABORT discarded\r\n"), server)
				}
			}
			network.spoil(key, redirected)
			must(t, increments[name](t.Context(), client, key))
			network.spoil(key, redirected, lostReply)
			if err := increments[name](t.Context(), client, key); !errors.Is(err, io.EOF) {
				t.Errorf("%s, %s and then a lost reply: error = %v", name, answer, err)
			}
			wantValue(t, client, name, key, "2")
		}
	}
}

func TestWriteDoesNotFailOnAnIdleConnectionThatTheServerHasClosed(t *testing.T) {
	t.Parallel()
	secure := secured(t)
	secure.Password = ""
	for transport, opts := range map[string]realserver.Options{"TCP": {}, "TLS": secure} {
		nodes := realserver.RedisCluster(t, opts)
		single := realserver.ForTest(t, realserver.Redis, opts)
		trust := set()
		if opts.TLS != nil {
			trust = set("tls.ca_file", opts.TLS.CA)
		}
		hangUp := func() {
			for _, server := range append(nodes, single) {
				app, admin := start(t, trust, set("addrs", server.Addr()))
				must(t, admin.ClientKillByFilter(t.Context(), "type", "normal").Err())
				storetest.Halt(t, app)
			}
		}
		for topology, at := range map[string]fx.Option{"one server": set("addrs", single.Addr()), "cluster": set("addrs", nodes[0].Addr(), "cluster", "true")} {
			_, client := start(t, trust, at)
			for _, name := range []string{"command", "pipeline", "transaction"} {
				key := storetest.Name()
				must(t, increments[name](t.Context(), client, key))
				hangUp()
				if err := increments[name](t.Context(), client, key); err != nil {
					t.Errorf("%s, %s, %s: %v", transport, topology, name, err)
				}
				wantValue(t, client, name, key, "2")
			}
		}
	}
}
