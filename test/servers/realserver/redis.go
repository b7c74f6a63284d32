package realserver

import (
	"context"
	"fmt"
	"os"
	"strconv"
)

// Master is the name under which a sentinel knows its master.
const Master = "main"

// redisProgram falls back on Debian's redis-check-rdb, which is the server
// under another name. The package redis-server adds only a link to it and a
// system service.
func redisProgram() string {
	if program("redis-server") != "" {
		return "redis-server"
	}
	return "redis-check-rdb"
}

func prepareRedis(_ context.Context, s *Server) (l launch, err error) {
	if s.port, err = s.reserve(redisBusOffset); err != nil {
		return l, err
	}
	l = launch{args: []string{s.path("redis-server"), s.path("redis.conf")}, ready: "Ready to accept connections"}
	settings := []string{"bind 127.0.0.1", fmt.Sprint("port ", s.port)}
	if t := s.opts.TLS; t != nil {
		settings = append(settings, "port 0", fmt.Sprint("tls-port ", s.port), "tls-replication yes", "tls-cluster yes",
			"tls-ca-cert-file ca.pem", "tls-cert-file cert.pem", "tls-key-file key.pem")
		if !t.Mutual {
			settings = append(settings, "tls-auth-clients no")
		}
	}
	if password := s.opts.Password; password != "" {
		settings = append(settings, fmt.Sprintf("requirepass %q", password), fmt.Sprintf("user %s on %q ~* &* +@all", User, ">"+password))
	}

	if master := s.opts.sentinelOf; master != nil {
		l.args, l.ready = append(l.args, "--sentinel"), "+monitor"
		settings = append(settings,
			fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", Master, master.port),
			fmt.Sprintf("sentinel down-after-milliseconds %s 3000", Master),
			fmt.Sprintf("sentinel failover-timeout %s 5000", Master),
		)
		if master.opts.Password != "" {
			settings = append(settings, fmt.Sprintf("sentinel auth-pass %s %q", Master, master.opts.Password))
		}
	} else {
		settings = append(settings, `save ""`, "appendonly yes", "appendfsync no", "repl-diskless-sync-delay 0",
			"masterauth "+strconv.Quote(s.opts.Password), fmt.Sprint("cluster-port ", s.port+redisBusOffset))
	}
	if err := os.Symlink(program(redisProgram()), l.args[0]); err != nil {
		return l, err
	}
	return l, s.write("redis.conf", append(settings, s.opts.Config...)...)
}
