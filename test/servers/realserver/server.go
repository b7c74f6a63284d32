// Package realserver installs and runs Apache Kafka, r-nacos, PostgreSQL,
// MariaDB, Redis and ZooKeeper on loopback, on Linux. It also installs the jars
// of Java callers. It serves this repository's tests and is no part of the library's API.
package realserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Kind is a server program, or one of the [Callers].
type Kind string

// The servers that can be run.
const (
	Kafka     Kind = "kafka"
	Nacos     Kind = "nacos"
	Postgres  Kind = "postgres"
	MariaDB   Kind = "mariadb"
	Redis     Kind = "redis"
	ZooKeeper Kind = "zookeeper"
)

// Kinds lists every kind of server.
func Kinds() []Kind { return []Kind{Kafka, Nacos, Postgres, MariaDB, Redis, ZooKeeper} }

// User is the account that Options.Password belongs to.
const User = "app"

// startLimit is generous because a JVM starts slowly on a busy machine.
const startLimit = 3 * time.Minute

// Options make a server more demanding. The zero value is a plain one.
type Options struct {
	// Password is demanded of User. Kafka then takes SASL PLAIN, SCRAM-SHA-256
	// and SCRAM-SHA-512, and Redis takes it for its default user too. The SQL
	// servers always demand one, and make it up if this is empty.
	Password string
	// TLS is demanded of every client. r-nacos does not offer it.
	TLS *TLS
	// Config is further lines for the server's configuration file, or for
	// r-nacos NAME=value pairs for its environment.
	Config []string

	sentinelOf *Server
	kafkaNode  *kafkaNode
}

// Server is one running server, with a directory and ports of its own. Its
// methods are for one goroutine at a time.
type Server struct {
	kind     Kind
	opts     Options
	dir      string
	port     int
	reserved []io.Closer
	launch   launch
	proc     *process // nil while it is down
}

// A launch is how to run a server whose files are in place.
type launch struct {
	args  []string
	env   []string
	owner *account  // nil for the current user
	quit  os.Signal // asks it to free what outlives a process; nil if it holds nothing of the kind
	ready string    // appears in its log once it serves
	probe func(context.Context) bool
}

// Start starts a server that is installed, and waits until it serves.
func Start(ctx context.Context, kind Kind, opts Options) (*Server, error) {
	r, err := recipeFor(kind)
	if err != nil {
		return nil, err
	}
	if r.prepare == nil {
		return nil, fmt.Errorf("%s is a caller, which a test runs itself", kind)
	}
	if err := r.installed(); err != nil {
		return nil, notInstalled(kind, err)
	}
	if opts.Password == "" && (kind == Postgres || kind == MariaDB) {
		opts.Password = rand.Text()
	}
	s := &Server{kind: kind, opts: opts}
	if s.dir, err = os.MkdirTemp("", "realserver-"+string(kind)+"-"); err != nil {
		return nil, err
	}
	if err = s.writeCertificates(); err == nil {
		s.launch, err = r.prepare(ctx, s)
	}
	if err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", kind, err), s.Close())
	}
	return s, nil
}

// Addr is where clients connect. It stays the same across restarts.
func (s *Server) Addr() string { return loopback(s.port) }

// DSN returns sql.driver and sql.dsn for a SQL server. The DSN holds the
// password and no TLS options.
func (s *Server) DSN() (driver, dsn string) {
	if s.kind == MariaDB {
		return "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?parseTime=true", User, s.opts.Password, s.Addr(), User)
	}
	u := url.URL{Scheme: "postgres", User: url.UserPassword(User, s.opts.Password), Host: s.Addr(), Path: "postgres"}
	return "postgres", u.String()
}

// Variable returns the environment variable that points devstack at a server of this kind.
func (k Kind) Variable() string {
	if k == Postgres || k == MariaDB {
		return "DEVSTACK_SQL_DSN"
	}
	return "DEVSTACK_" + strings.ToUpper(string(k))
}

// Env returns the NAME=value pairs that point devstack at the server.
func (s *Server) Env() []string {
	if s.kind == Postgres || s.kind == MariaDB {
		driver, dsn := s.DSN()
		return []string{"DEVSTACK_SQL_DRIVER=" + driver, s.kind.Variable() + "=" + dsn}
	}
	return []string{s.kind.Variable() + "=" + s.Addr()}
}

// Kill ends the server's processes with SIGKILL and waits until they are gone.
// Its data and its ports are kept for Restart.
func (s *Server) Kill() error {
	if s.proc == nil {
		return nil
	}
	defer func() { s.proc = nil }()
	return s.proc.kill()
}

// Stop asks the server to shut down with SIGTERM, as a rolling restart does, and
// waits until it is gone.
func (s *Server) Stop(ctx context.Context) error {
	if s.proc == nil {
		return nil
	}
	s.proc.ask(syscall.SIGTERM)
	return errors.Join(await(ctx, func(context.Context) bool { return s.proc.exited() }), s.Kill())
}

// Freeze stops the server's processes with SIGSTOP. The kernel still accepts
// connections for it, and nothing answers them.
func (s *Server) Freeze() error {
	if s.proc == nil {
		return fmt.Errorf("cannot freeze %s: it is down", s.kind)
	}
	return s.proc.freeze()
}

// Thaw undoes Freeze.
func (s *Server) Thaw() error {
	if s.proc == nil {
		return fmt.Errorf("cannot thaw %s: it is down", s.kind)
	}
	return s.proc.thaw()
}

// Restart kills the server if it is up, starts it on the same ports with the
// same data, and waits until it serves.
func (s *Server) Restart(ctx context.Context) error {
	if err := s.Kill(); err != nil {
		return err
	}
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.launch.args[0], s.launch.args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, append(os.Environ(), s.launch.env...), log, log
	if s.proc, err = startProcess(cmd, s.launch.owner); err != nil {
		return err
	}

	err = await(ctx, func(ctx context.Context) bool {
		return s.proc.exited() || strings.Contains(s.Log(), s.launch.ready) && (s.launch.probe == nil || s.launch.probe(ctx))
	})
	if s.proc.exited() {
		err = errors.New("it exited")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s did not come up at %s: %w; its log ends:\n%s", s.kind, s.Addr(), err, tail(s.Log())), s.Kill())
	}
	return nil
}

// Log returns what the server has printed since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("log")) // There is none before the first start.
	return string(text)
}

// Close ends the server, frozen or not, and deletes its data.
func (s *Server) Close() error {
	if s.proc != nil && s.launch.quit != nil {
		s.proc.ask(s.launch.quit)
	}
	err := s.Kill()
	for _, port := range s.reserved {
		err = errors.Join(err, port.Close())
	}
	s.reserved = nil
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) write(name string, lines ...string) error {
	return os.WriteFile(s.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// setUp runs a program that prepares the server's data.
func (s *Server) setUp(ctx context.Context, owner *account, args ...string) error {
	var out strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &out, &out
	p, err := startProcess(cmd, owner)
	if err != nil {
		return err
	}
	if err := await(ctx, func(context.Context) bool { return p.exited() }); err != nil {
		return errors.Join(err, p.kill())
	}
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s:\n%s", filepath.Base(args[0]), cmd.ProcessState, tail(out.String()))
	}
	return nil
}

// await polls done until it holds, ctx ends or startLimit passes.
func await(ctx context.Context, done func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for pause := time.Millisecond; !done(ctx); pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

func tail(text string) string { return text[max(0, len(text)-4000):] }

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
