package realserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// account is a user of the operating system.
type account struct{ uid, gid int }

func preparePostgres(ctx context.Context, s *Server) (l launch, err error) {
	if s.port, err = s.reserve(); err != nil {
		return l, err
	}
	settings := []string{
		"listen_addresses = '127.0.0.1'",
		fmt.Sprint("port = ", s.port),
		"unix_socket_directories = ''",
		"data_directory = 'data'",
		"hba_file = 'hba.conf'",
		"ident_file = 'data/pg_ident.conf'",
		"max_connections = 300",
		"shared_buffers = 32MB",
		"dynamic_shared_memory_type = mmap", // so that SIGKILL leaves nothing in /dev/shm
		"fsync = off",                       // Tests kill the process, never the machine.
		"lc_messages = C",
	}
	access := "host all all 127.0.0.1/32 scram-sha-256"
	if t := s.opts.TLS; t != nil {
		settings = append(settings, "ssl = on", "ssl_ca_file = '../ca.pem'", "ssl_cert_file = '../cert.pem'", "ssl_key_file = '../key.pem'")
		access = "hostssl all all 127.0.0.1/32 scram-sha-256"
		if t.Mutual {
			access += " clientcert=verify-ca"
		}
	}
	err = errors.Join(
		s.write("postgresql.conf", append(settings, s.opts.Config...)...),
		s.write("hba.conf", access),
		s.write("password", s.opts.Password),
	)
	if err != nil {
		return l, err
	}

	l = launch{
		args:  []string{program("postgres"), "--config-file=" + s.path("postgresql.conf")},
		quit:  syscall.SIGQUIT,
		ready: "database system is ready to accept connections",
	}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		l.owner = &account{uid: 65534, gid: 65534} // nobody
		err = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, l.owner.uid, l.owner.gid))
		})
		if err != nil {
			return l, err
		}
	}
	return l, s.setUp(ctx, l.owner, program("initdb"), "--pgdata=data", "--username="+User, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
}
