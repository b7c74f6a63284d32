package realserver

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"
)

const (
	zooKeeperScript = "/usr/share/zookeeper/bin/zkServer.sh" // shows that Debian's package is there
	curatorDir      = "spring-cloud-zookeeper-4.3.0"
)

//go:embed curator-pom.xml
var curatorPOM []byte

// CuratorClassPath has Curator and Spring Cloud ZooKeeper, which are installed with ZooKeeper.
func CuratorClassPath() string { return filepath.Join(cache(curatorDir), "libs", "*") }

func fetchCurator(ctx context.Context, out io.Writer, dir string) error {
	return fetchJars(ctx, out, dir, curatorPOM)
}

func prepareZooKeeper(_ context.Context, s *Server) (l launch, err error) {
	if s.opts.Password != "" {
		return l, errors.New("ZooKeeper has no password of its own; give a node an ACL")
	}
	if s.port, err = s.reserve(1); err != nil {
		return l, err
	}
	plain := s.port
	settings := []string{"dataDir=" + s.path("data"), "tickTime=500", "maxSessionTimeout=60000", "maxClientCnxns=0", "admin.enableServer=false", "forceSync=no", "preAllocSize=1024"}
	if s.opts.TLS != nil {
		plain++ // only for the probe
		settings = append(settings, fmt.Sprint("secureClientPort=", s.port), "secureClientPortAddress=127.0.0.1",
			"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
			"ssl.keyStore.location="+s.path("both.pem"), "ssl.trustStore.location="+s.path("ca.pem"))
	}
	settings = append(settings, fmt.Sprint("clientPort=", plain), "clientPortAddress=127.0.0.1")
	return launch{
		args:  append(s.java("/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar"), "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"),
		probe: func(ctx context.Context) bool { return zooKeeperServes(ctx, loopback(plain)) },
	}, s.write("zoo.cfg", append(settings, s.opts.Config...)...)
}

func zooKeeperServes(ctx context.Context, addr string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second)) // a failure shows in the answer
	fmt.Fprint(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "Mode: ")
}
