package realserver_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/go-zookeeper/zk"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// A client stores a value in a server on a new connection, or with an empty
// value reads it back.
type client func(ctx context.Context, s *realserver.Server, value string) (string, error)

var clients = map[realserver.Kind]client{
	realserver.Kafka:     kafkaClient,
	realserver.Nacos:     nacosClient,
	realserver.Postgres:  sqlClient,
	realserver.MariaDB:   sqlClient,
	realserver.Redis:     redisClient,
	realserver.ZooKeeper: zooKeeperClient,
}

func TestServerKeepsItsDataAndAddressThroughFaults(t *testing.T) {
	for _, kind := range realserver.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := realserver.ForTest(t, kind, realserver.Options{})
			use := func(limit time.Duration, value string) (string, error) {
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				return clients[kind](ctx, s, value)
			}
			holdsValue := func(when string) {
				t.Helper()
				if got, err := use(time.Minute, ""); got != "kept" {
					t.Fatalf("%s: read %q, %v", when, got, err)
				}
			}
			_, err := use(time.Minute, "kept")
			must(t, err)
			addr := s.Addr()

			must(t, s.Freeze())
			must(t, dial(addr))
			if _, err := use(time.Second, ""); err == nil {
				t.Fatal("a frozen server answered")
			}
			must(t, s.Thaw())
			holdsValue("after Thaw")

			must(t, s.Kill())
			if dial(addr) == nil {
				t.Fatal("a killed server accepts connections")
			}
			must(t, s.Restart(t.Context()))
			must(t, dial(addr))
			holdsValue("after Restart")

			must(t, s.Freeze())
			must(t, s.Close())
			if dial(addr) == nil {
				t.Fatal("a server that was closed while frozen accepts connections")
			}
		})
	}
}

func TestFreezeReachesTheProcessOfAnOpenPostgresConnection(t *testing.T) {
	t.Parallel()
	s := realserver.ForTest(t, realserver.Postgres, realserver.Options{})
	db, err := openSQL(s)
	must(t, err)
	defer db.Close()
	conn, err := db.Conn(t.Context())
	must(t, err)
	defer conn.Close()

	must(t, s.Freeze())
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "SELECT 1"); err == nil {
		t.Error("the connection still answers")
	}
}

func TestKafkaDemandsTLSAndAPasswordByEachMechanism(t *testing.T) {
	t.Parallel()
	files := certificate(t)
	s := realserver.ForTest(t, realserver.Kafka, realserver.Options{Password: "right", TLS: files})
	secure, err := config.TLS{CAFile: files.CA}.Client()
	must(t, err)
	ping := func(secure *tls.Config, mechanism sasl.Mechanism) error {
		c, err := kgo.NewClient(kgo.SeedBrokers(s.Addr()), kgo.DialTLSConfig(secure), kgo.SASL(mechanism))
		must(t, err)
		defer c.Close()
		return c.Ping(t.Context())
	}
	for _, password := range []string{"right", "wrong"} {
		salted := scram.Auth{User: realserver.User, Pass: password}
		for _, m := range []sasl.Mechanism{plain.Auth{User: realserver.User, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()} {
			if err := ping(secure, m); (err == nil) != (password == "right") {
				t.Errorf("%s with the %s password: %v", m.Name(), password, err)
			}
		}
	}
	if ping(nil, plain.Auth{User: realserver.User, Pass: "right"}.AsMechanism()) == nil {
		t.Error("it took plain text")
	}
}

func TestNacosDemandsAPassword(t *testing.T) {
	t.Parallel()
	s := realserver.ForTest(t, realserver.Nacos, realserver.Options{Password: "right"})
	if _, err := nacosClient(t.Context(), s, "value"); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("a write without a login: %v", err)
	}
}

func TestStartFailsWithTheServersOwnWords(t *testing.T) {
	realserver.Require(t, realserver.Redis)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	_, err := realserver.Start(t.Context(), realserver.Redis, realserver.Options{Config: []string{"no-such-directive 1"}})
	if err == nil || !strings.Contains(err.Error(), "Bad directive") {
		t.Errorf("error = %v", err)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestMissingServerIsAnErrorThatSaysHowToInstall(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	_, err := realserver.Start(t.Context(), realserver.Nacos, realserver.Options{})
	if err == nil || !strings.Contains(err.Error(), "go run ./test/servers install") {
		t.Errorf("error = %v", err)
	}
}

func kafkaClient(ctx context.Context, s *realserver.Server, value string) (string, error) {
	c, err := kgo.NewClient(kgo.SeedBrokers(s.Addr()), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("t"), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return "", err
	}
	defer c.Close()
	if value != "" {
		return "", c.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr()
	}
	for ctx.Err() == nil {
		if records := c.PollFetches(ctx).Records(); len(records) > 0 {
			return string(records[0].Value), nil
		}
	}
	return "", ctx.Err()
}

func nacosClient(ctx context.Context, s *realserver.Server, value string) (string, error) {
	method, query := http.MethodGet, url.Values{"dataId": {"d"}, "group": {"g"}}
	if value != "" {
		method, query["content"] = http.MethodPost, []string{value}
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+s.Addr()+"/nacos/v1/cs/configs?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if strings.Contains(string(body), "unknown the raft leader") { // Its ports open before the election.
		time.Sleep(10 * time.Millisecond)
		return nacosClient(ctx, s, value)
	}
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

func openSQL(s *realserver.Server) (*sql.DB, error) {
	driver, dsn := s.DSN()
	return sql.Open(strings.Replace(driver, "postgres", "pgx", 1), dsn)
}

func sqlClient(ctx context.Context, s *realserver.Server, value string) (got string, err error) {
	db, err := openSQL(s)
	if err != nil {
		return "", err
	}
	defer db.Close()
	if value != "" {
		_, err = db.ExecContext(ctx, "CREATE TABLE t AS SELECT '"+value+"' AS v")
		return "", err
	}
	err = db.QueryRowContext(ctx, "SELECT v FROM t").Scan(&got)
	return got, err
}

func redisClient(ctx context.Context, s *realserver.Server, value string) (string, error) {
	c := redis.NewClient(&redis.Options{Addr: s.Addr(), ContextTimeoutEnabled: true})
	defer c.Close()
	if value != "" {
		return "", c.Set(ctx, "k", value, 0).Err()
	}
	return c.Get(ctx, "k").Result()
}

// certificate writes out httptest's, which is self-signed and good for 127.0.0.1.
func certificate(t *testing.T) *realserver.TLS {
	srv := httptest.NewTLSServer(nil)
	defer srv.Close()
	der, err := x509.MarshalPKCS8PrivateKey(srv.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, errors.Join(
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: srv.Certificate().Raw}), 0o600),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600),
	))
	return &realserver.TLS{CA: cert, Cert: cert, Key: key}
}

func dial(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zooKeeperClient(ctx context.Context, s *realserver.Server, value string) (string, error) {
	conn, _, err := zk.Connect([]string{s.Addr()}, time.Minute, zk.WithLogInfo(false))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	if value != "" {
		return conn.Create("/value", []byte(value), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	}
	data, _, err := conn.Get("/value")
	return string(data), err
}
