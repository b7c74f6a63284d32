package realserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

func prepareMariaDB(ctx context.Context, s *Server) (l launch, err error) {
	if s.port, err = s.reserve(); err != nil {
		return l, err
	}
	settings := []string{
		"[mysqld]",
		"bind-address = 127.0.0.1",
		fmt.Sprint("port = ", s.port),
		fmt.Sprintf("datadir = %q", s.path("data")),
		fmt.Sprintf("tmpdir = %q", s.dir),
		"socket = socket",
		"pid-file = pid",
		"skip-name-resolve",
		"character-set-server = utf8mb4",
		"max-connections = 300",
		"innodb-buffer-pool-size = 32M",
		"innodb-log-file-size = 16M",
		"innodb-use-native-aio = 0",
		"innodb-flush-log-at-trx-commit = 2", // Tests kill the process, never the machine.
	}
	require := "NONE"
	if t := s.opts.TLS; t != nil {
		settings = append(settings, "ssl-ca = ../ca.pem", "ssl-cert = ../cert.pem", "ssl-key = ../key.pem")
		require = "SSL"
		if t.Mutual {
			require = "X509"
		}
	}
	password := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s.opts.Password)
	err = errors.Join(
		s.write("my.cnf", append(settings, s.opts.Config...)...),
		s.write("init.sql",
			fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s;", User),
			fmt.Sprintf("CREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s' REQUIRE %s;", User, password, require),
			fmt.Sprintf("GRANT ALL ON *.* TO %s;", User),
		),
	)
	if err != nil {
		return l, err
	}

	defaults := "--defaults-file=" + s.path("my.cnf")
	l = launch{args: []string{program("mariadbd"), defaults, "--init-file=" + s.path("init.sql")}, ready: "ready for connections"}
	if os.Geteuid() == 0 {
		l.args = append(l.args, "--user=root")
	}
	return l, s.setUp(ctx, nil, program("mariadb-install-db"), defaults, "--skip-test-db", "--skip-name-resolve")
}
