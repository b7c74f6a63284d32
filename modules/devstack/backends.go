package devstack

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	_ "modernc.org/sqlite" // the driver that sql.driver names

	"github.com/lastcall/lastcall/modules/internal/nacosserver"
)

// An embedder starts a stand-in, and returns where it is and how to stop it.
type embedder func() (location string, stop func() error, err error)

// A server is what devstack knows of a Backend. The zero value suits one that has
// no stand-in, and is located by the setting addrs.
type server struct {
	key, variable string            // the setting within its section, and the DEVSTACK_ variable, that locate it
	embed         embedder          // nil without a stand-in
	more          map[string]string // further settings within its section
	named         bool              // the settings can list more of its kind, under named
}

var onLoopback = map[string]string{"advertise_ip": "127.0.0.1"}

var servers = map[Backend]server{
	Kafka:     {key: "brokers", embed: embedKafka, named: true},
	Nacos:     {embed: embedNacos, more: onLoopback},
	Redis:     {embed: embedRedis, named: true},
	SQL:       {key: "dsn", variable: "DEVSTACK_SQL_DSN", embed: embedSQLite, named: true},
	ZooKeeper: {more: onLoopback},
}

// Setting returns the setting that says where the backend is, such as kafka.brokers.
func (b Backend) Setting() string { return string(b) + "." + cmp.Or(servers[b].key, "addrs") }

// Variable returns the environment variable that names a real server for the
// backend, such as DEVSTACK_KAFKA.
func (b Backend) Variable() string {
	return cmp.Or(servers[b].variable, "DEVSTACK_"+strings.ToUpper(string(b)))
}

// Embedded reports whether the backend has a stand-in. Any other needs its Variable.
func (b Backend) Embedded() bool { return servers[b].embed != nil }

// start points a section of the settings at the real server, or else at a stand-in.
func (s *Stack) start(b Backend, section string) error {
	location := os.Getenv(b.Variable())
	if b == SQL {
		driver := os.Getenv("DEVSTACK_SQL_DRIVER")
		if (driver == "") != (location == "") {
			return errors.New("set both DEVSTACK_SQL_DRIVER and DEVSTACK_SQL_DSN, or neither")
		}
		s.settings[section+".driver"] = cmp.Or(driver, "sqlite")
	}
	if location == "" {
		if !b.Embedded() {
			return fmt.Errorf("there is no embedded %s; run one, and give its address as in %s=HOST:PORT", b, b.Variable())
		}
		at, stop, err := servers[b].embed()
		if err != nil {
			return err
		}
		location, s.closers = at, append(s.closers, stop)
	}
	s.settings[section+strings.TrimPrefix(b.Setting(), string(b))] = location
	for key, value := range servers[b].more {
		s.settings[section+"."+key] = value
	}
	return nil
}

func embedKafka() (string, func() error, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(4))
	if err != nil {
		return "", nil, err
	}
	// Nobody could have created a service's topics, so any mention does, even a consumer's.
	cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.MetadataRequest).AllowAutoTopicCreation = true
		return nil, nil, false
	})
	return cluster.ListenAddrs()[0], func() error { cluster.Close(); return nil }, nil
}

func embedNacos() (string, func() error, error) {
	server, err := nacosserver.Start(nacosserver.Options{})
	if err != nil {
		return "", nil, err
	}
	return server.Addr(), server.Close, nil
}

func embedRedis() (string, func() error, error) {
	server, err := miniredis.Run()
	if err != nil {
		return "", nil, err
	}
	done := make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() { expireKeys(server, done) })
	return server.Addr(), func() error {
		close(done)
		clock.Wait()
		server.Close()
		return nil
	}, nil
}

// expireKeys moves miniredis's clock, which otherwise stands still.
func expireKeys(server *miniredis.Miniredis, done <-chan struct{}) {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for last := time.Now(); ; {
		select {
		case <-done:
			return
		case <-tick.C:
			now := time.Now()
			server.FastForward(now.Sub(last))
			last = now
		}
	}
}

func embedSQLite() (string, func() error, error) {
	dir, err := os.MkdirTemp("", "devstack-")
	if err != nil {
		return "", nil, err
	}
	remove := func() error { return os.RemoveAll(dir) }
	dsn, err := createSQLite(filepath.Join(dir, "dev.db"))
	if err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return dsn, remove, nil
}

// createSQLite makes a database that several processes can write to at once.
func createSQLite(path string) (dsn string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	// A transaction that began by reading fails at once if it then meets a
	// writer; an immediate one waits its turn.
	dsn = (&url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(1)&_txlock=immediate",
	}).String()

	// The switch to WAL ignores the busy timeout, so it is made before anyone
	// else has the file.
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return "", err
	}
	return dsn, errors.Join(db.Ping(), db.Close())
}
