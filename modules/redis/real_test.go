package redis_test

import (
	"context"
	"fmt"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

const (
	right = storetest.Secret + ` "right"`
	wrong = storetest.Secret + "-wrong"
)

func secured(t *testing.T) realserver.Options {
	ca, cert, key := apptest.Certs(t)
	return realserver.Options{Password: right, TLS: &realserver.TLS{CA: ca, Cert: cert, Key: key}}
}

func TestServerThatDemandsCredentials(t *testing.T) {
	t.Parallel()
	server := realserver.ForTest(t, realserver.Redis, realserver.Options{Password: right, Config: []string{"user reader on >r ~* +get"}})
	addr := server.Addr()
	at := set("addrs", addr)

	for _, user := range []string{"default", realserver.User} {
		_, client := start(t, at, set("username", user, "password_file", storetest.File(t, right)))
		if got, err := client.Do(t.Context(), "acl", "whoami").Text(); got != user {
			t.Errorf("logged in as %q, want %s: %v", got, user, err)
		}
	}
	start(t, at, set("password", right))
	start(t, at, set("username", "reader", "password", "r")) // It may not PING.

	refuses(t, addr, "NOAUTH", at)
	refuses(t, addr, "WRONGPASS", at, set("password", wrong))
	refuses(t, addr, "WRONGPASS", at, set("username", "nobody", "password", right))
	refuses(t, addr, "out of range", at, set("password", right, "db", "99"))
	refuses(t, addr, "cluster support disabled", at, set("password", right, "cluster", "true"))
}

func TestServerThatRepeatsThePasswordInAnError(t *testing.T) {
	t.Parallel()
	server := realserver.ForTest(t, realserver.Redis, realserver.Options{Config: []string{`rename-command HELLO ""`, `rename-command AUTH ""`}})
	refuses(t, server.Addr(), "AUTH", set("addrs", server.Addr(), "password", right))
}

func TestServerThatDemandsAClientCertificate(t *testing.T) {
	t.Parallel()
	opts := secured(t)
	opts.TLS.Mutual = true
	addr := realserver.ForTest(t, realserver.Redis, opts).Addr()
	settings := set("addrs", addr, "password", right, "tls.ca_file", opts.TLS.CA, "tls.cert_file", opts.TLS.Cert, "tls.key_file", opts.TLS.Key)

	start(t, settings)
	refuses(t, addr, "certificate", settings, set("tls.ca_file", secured(t).TLS.CA))
	refuses(t, addr, "certificate", settings, set("tls.server_name", "other.example"))
}

func TestCluster(t *testing.T) {
	opts := secured(t)
	nodes := realserver.RedisCluster(t, opts)
	addr := nodes[0].Addr()
	login := set("password", right, "tls.ca_file", opts.TLS.CA)
	settings := set("addrs", addr, "cluster", "true", "password", right, "tls.ca_file", opts.TLS.CA)

	t.Run("keys reach every node", func(t *testing.T) {
		app, client := start(t, login, set("addrs", addr+","+nodes[1].Addr()))
		for i := range 100 {
			must(t, client.Set(t.Context(), fmt.Sprint("k", i), i, 0).Err())
		}
		storetest.Halt(t, app)
		for _, node := range nodes {
			if _, direct := start(t, login, set("addrs", node.Addr())); direct.DBSize(t.Context()).Val() == 0 {
				t.Errorf("%s has no key", node.Addr())
			}
		}
	})
	t.Run("wrong password", func(t *testing.T) { refuses(t, addr, "WRONGPASS", settings, set("password", wrong)) })
	t.Run("the stop waits for a watch", func(t *testing.T) { watchDuringStop(t, settings) })
	t.Run("twenty cycles leave nothing", func(t *testing.T) { twentyCycles(t, settings) })
	t.Run("a refresh of the map from a frozen node does not hold the stop", func(t *testing.T) {
		app, client := start(t, settings, storetest.ShortStop())
		cluster := client.(*goredis.ClusterClient)
		must(t, cluster.ForEachShard(t.Context(), func(ctx context.Context, node *goredis.Client) error { return node.Ping(ctx).Err() }))
		for _, node := range nodes {
			must(t, node.Freeze())
			defer func() { must(t, node.Thaw()) }()
		}
		apptest.Eventually(t, "the refresh holds a connection", func() bool {
			cluster.ReloadState(t.Context())
			stats := cluster.PoolStats()
			return stats.TotalConns > stats.IdleConns
		})
		storetest.Halt(t, app)
	})
	t.Run("a node that is down does not stop the start", func(t *testing.T) {
		must(t, nodes[2].Kill())
		app, _ := start(t, settings)
		storetest.Halt(t, app)
	})
}

func TestSentinel(t *testing.T) {
	data := secured(t)
	sentinel, master, _ := realserver.RedisSentinel(t, data, realserver.Options{Password: right + "!", TLS: data.TLS})
	addr := sentinel.Addr()
	settings := set("addrs", addr, "tls.ca_file", data.TLS.CA, "password", right,
		"sentinel.master", realserver.Master, "sentinel.username", realserver.User, "sentinel.password_file", storetest.File(t, right+"!"))

	t.Run("wrong settings", func(t *testing.T) {
		refuses(t, addr, "WRONGPASS", settings, set("password", wrong))
		refuses(t, addr, "WRONGPASS", settings, set("sentinel.password_file", storetest.File(t, wrong)))
		refuses(t, addr, "know no master", settings, set("sentinel.master", "other"))
	})
	t.Run("twenty cycles leave nothing", func(t *testing.T) { twentyCycles(t, settings) })
	t.Run("writes follow a failover", func(t *testing.T) {
		app, client := start(t, settings)
		must(t, client.Set(t.Context(), "k", 1, 0).Err())
		must(t, master.Kill())
		apptest.Eventually(t, "the replica takes writes", func() bool { return client.Set(t.Context(), "k", 2, 0).Err() == nil })
		storetest.Halt(t, app)
	})
}
