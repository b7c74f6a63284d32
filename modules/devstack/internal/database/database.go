// Package database runs a private PostgreSQL or MariaDB on loopback, from the programs that are installed.
package database

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
)

// An Engine is a kind of database server.
type Engine struct {
	Driver, Name string
	Packages     string // how to install it

	programs []string
	create   func(s *server) []string // the command that makes its data directory
	serve    func(s *server) []string
	ready    string // appears in its log once it serves
	quit     string // the signal that ends it at once. What it has committed outlasts that
	dsn      string // with places for the password and the port
	noRoot   bool   // it refuses to run as root
}

var engines = []*Engine{{
	Driver: "postgres", Name: "PostgreSQL", Packages: "apt install postgresql, or brew install postgresql",
	programs: []string{"initdb", "postgres"}, ready: "ready to accept connections", quit: "QUIT", noRoot: true,
	dsn: "postgres://app:%s@127.0.0.1:%s/postgres?sslmode=disable",
	create: func(s *server) []string {
		return []string{program("initdb"), "--pgdata=" + s.path("new"), "--username=app", "--pwfile=" + s.path("password"),
			"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"}
	},
	serve: func(s *server) []string {
		return []string{program("postgres"), "-D", s.path("data"), "-h", "127.0.0.1", "-p", s.port, "-k", "", "--lc_messages=C", "--max_connections=300",
			"--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap", "--fsync=" + strconv.FormatBool(s.kept)}
	},
}, {
	Driver: "mysql", Name: "MariaDB", Packages: "apt install mariadb-server, or brew install mariadb",
	programs: []string{"mariadbd", "mariadb-install-db"}, ready: "ready for connections", quit: "KILL",
	dsn: "app:%s@tcp(127.0.0.1:%s)/app?parseTime=true",
	create: func(*server) []string { // its script splits paths at spaces, and takes a relative one from here
		return []string{program("mariadb-install-db"), "--no-defaults", "--datadir=./new", "--skip-test-db", "--skip-name-resolve", "--innodb-log-file-size=16M"}
	},
	serve: func(s *server) []string {
		args := []string{program("mariadbd"), "--no-defaults", "--datadir=" + s.path("data"), "--bind-address=127.0.0.1", "--port=" + s.port,
			"--socket=socket", "--init-file=" + s.path("init.sql"), "--skip-name-resolve", "--character-set-server=utf8mb4", "--max-connections=300",
			"--innodb-buffer-pool-size=32M", "--innodb-log-file-size=16M", "--innodb-use-native-aio=0", "--innodb-flush-log-at-trx-commit=2"}
		if os.Geteuid() == 0 {
			args = append(args, "--user=root")
		}
		return args
	},
}}

// For returns the engine for a value of sql.driver, or nil.
func For(driver string) *Engine {
	if i := slices.IndexFunc(engines, func(e *Engine) bool { return e.Driver == driver }); i >= 0 {
		return engines[i]
	}
	return nil
}

// Installed reports whether it can be started here.
func (e *Engine) Installed() bool {
	return runtime.GOOS != "windows" && !slices.ContainsFunc(e.programs, func(name string) bool { return program(name) == "" })
}

// program also looks where Debian puts what is not on a user's PATH.
func program(name string) string {
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is well formed
	slices.Reverse(versions)
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, versions...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

type server struct {
	*Engine
	dir, port string
	kept      bool
	asNobody  bool
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// Start returns the DSN of a running server. It keeps its data in the directory data or, for "", keeps none.
// It ends with this process at the latest, however that ends.
func (e *Engine) Start(data string) (dsn string, stop func() error, err error) {
	s := &server{Engine: e, kept: data != "", asNobody: e.noRoot && os.Geteuid() == 0}
	if err := s.findHome(data); err != nil {
		return "", nil, err
	}
	password, err := s.prepare()
	var end func() error
	if err == nil {
		end, err = s.serveSomewhere()
	}
	clean := func() error {
		if s.kept {
			return nil
		}
		return os.RemoveAll(s.dir)
	}
	if err != nil {
		return "", nil, errors.Join(fmt.Errorf("start a private %s; to use SQLite in its place, set DEVSTACK_SQL_DRIVER=sqlite: %w", e.Name, err), clean())
	}
	return fmt.Sprintf(e.dsn, password, s.port), func() error { return errors.Join(end(), clean()) }, nil
}

// findHome puts a server that runs as nobody where that user can reach it, with a link from data.
func (s *server) findHome(data string) (err error) {
	link := filepath.Join(data, "home")
	switch {
	case !s.kept && s.asNobody:
		s.dir, err = os.MkdirTemp("/tmp", "devstack-")
	case !s.kept:
		s.dir, err = os.MkdirTemp("", "devstack-")
	case !s.asNobody:
		s.dir, err = filepath.Abs(data)
	default:
		if s.dir, err = os.Readlink(link); errors.Is(err, fs.ErrNotExist) {
			if s.dir, err = os.MkdirTemp("/var/tmp", "devstack-"); err == nil {
				err = os.Symlink(s.dir, link)
			}
		}
	}
	return err
}

// prepare makes the data directory, unless it was kept. That gets its name only once it is whole.
func (s *server) prepare() (password string, _ error) {
	if _, err := os.Stat(s.path("data")); err == nil {
		text, err := os.ReadFile(s.path("password"))
		return string(text), err
	}
	password = rand.Text()
	err := errors.Join(os.RemoveAll(s.path("new")), os.WriteFile(s.path("password"), []byte(password), 0o600), os.WriteFile(s.path("init.sql"), fmt.Appendf(nil,
		"CREATE DATABASE IF NOT EXISTS app;\nCREATE USER IF NOT EXISTS app IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO app;\n", password), 0o600))
	if s.asNobody {
		err = errors.Join(err, os.Chown(s.dir, nobody, nobody), os.Chown(s.path("password"), nobody, nobody))
	}
	if err == nil {
		err = s.run(s.create(s))
	}
	if err != nil {
		return "", err
	}
	return password, os.Rename(s.path("new"), s.path("data"))
}

// serveSomewhere tries again, since another process may take a free port first.
func (s *server) serveSomewhere() (stop func() error, err error) {
	for range 3 {
		l, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		s.port = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
		l.Close()
		if stop, err = s.launch(); err == nil {
			break
		}
	}
	return stop, err
}
