package realserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/config"
)

// redisBusOffset places the port on which the nodes of a cluster talk to each other.
const redisBusOffset = 1

// RedisCluster starts three masters that share the slots, as [ForTest] starts one server.
func RedisCluster(t testing.TB, opts Options) []*Server {
	t.Helper()
	const size, slots = 3, 16384
	opts.Config = slices.Concat(opts.Config, []string{"cluster-enabled yes", "cluster-announce-ip 127.0.0.1"})
	var nodes []*Server
	for i := range size {
		node := ForTest(t, Redis, opts)
		node.redis(t, "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1)
		for _, peer := range nodes {
			node.redis(t, "cluster", "meet", "127.0.0.1", peer.port, peer.port+redisBusOffset)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.awaitRedis(t, "cluster_state:ok", "cluster", "info")
	}
	return nodes
}

// RedisSentinel starts a master and a replica with the options data, and a
// sentinel that is ready to fail over from one to the other. It knows the
// master as [Master].
func RedisSentinel(t testing.TB, data, sentinelOpts Options) (sentinel, master, replica *Server) {
	t.Helper()
	master = ForTest(t, Redis, data)
	data.Config = slices.Concat(data.Config, []string{fmt.Sprint("replicaof 127.0.0.1 ", master.port)})
	replica = ForTest(t, Redis, data)
	replica.awaitRedis(t, "master_link_status:up", "info", "replication")
	sentinelOpts.sentinelOf = master
	sentinel = ForTest(t, Redis, sentinelOpts)
	sentinel.awaitRedis(t, "master-link-status ok", "sentinel", "replicas", Master)
	return sentinel, master, replica
}

func (s *Server) awaitRedis(t testing.TB, want string, command ...any) {
	t.Helper()
	err := await(t.Context(), func(context.Context) bool { return strings.Contains(s.redis(t, command...), want) })
	if err != nil {
		t.Fatalf("redis at %s: no %q in %v: %v", s.Addr(), want, command, err)
	}
}

// redis sends one command and returns the reply as text.
func (s *Server) redis(t testing.TB, command ...any) string {
	t.Helper()
	var secure *tls.Config
	if files := s.opts.TLS; files != nil {
		var err error
		if secure, err = (config.TLS{CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key}).Client(); err != nil {
			t.Fatal(err)
		}
	}
	client := redis.NewClient(&redis.Options{Addr: s.Addr(), Password: s.opts.Password, TLSConfig: secure, Protocol: 2, ReadTimeout: startLimit})
	defer client.Close()
	reply, err := client.Do(t.Context(), command...).Result()
	if err != nil {
		t.Fatalf("redis at %s: %v: %v", s.Addr(), command, err)
	}
	return fmt.Sprint(reply)
}
