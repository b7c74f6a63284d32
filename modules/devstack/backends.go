package devstack

import (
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

func (s *Stack) start(b Backend) error {
	switch b {
	case Kafka:
		return s.locate("kafka.brokers", "DEVSTACK_KAFKA", embedKafka)
	case Nacos:
		s.settings["nacos.advertise_ip"] = "127.0.0.1"
		return s.locate("nacos.addrs", "DEVSTACK_NACOS", embedNacos)
	case Redis:
		return s.locate("redis.addrs", "DEVSTACK_REDIS", embedRedis)
	case ZooKeeper:
		s.settings["zookeeper.advertise_ip"] = "127.0.0.1"
		return s.locate("zookeeper.addrs", "DEVSTACK_ZOOKEEPER", func() (string, func() error, error) {
			return "", nil, errors.New("there is no embedded ZooKeeper; run one, and give its address as in DEVSTACK_ZOOKEEPER=127.0.0.1:2181")
		})
	case SQL:
		driver := os.Getenv("DEVSTACK_SQL_DRIVER")
		if (driver == "") != (os.Getenv("DEVSTACK_SQL_DSN") == "") {
			return errors.New("set both DEVSTACK_SQL_DRIVER and DEVSTACK_SQL_DSN, or neither")
		}
		if driver == "" {
			driver = "sqlite"
		}
		s.settings["sql.driver"] = driver
		return s.locate("sql.dsn", "DEVSTACK_SQL_DSN", embedSQLite)
	}
	return fmt.Errorf("no such backend: choose from %s, %s, %s, %s and %s", Kafka, Nacos, Redis, SQL, ZooKeeper)
}

// locate points key at the real server that env names, or else at a stand-in.
func (s *Stack) locate(key, env string, embed embedder) error {
	if location := os.Getenv(env); location != "" {
		s.settings[key] = location
		return nil
	}
	location, stop, err := embed()
	if err != nil {
		return err
	}
	s.settings[key] = location
	s.closers = append(s.closers, stop)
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
