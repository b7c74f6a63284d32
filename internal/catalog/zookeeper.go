package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

var zooKeeper = &Registry{
	// Dubbo's nodes go beside the root, so the root is one level down.
	Isolate: func(own string) map[string]string { return map[string]string{"root": "/" + own + "/services"} },
	Open: func(addrs, own, service string) Lister {
		return zooKeeperReader{path.Join("/", own, "services", service), sync.OnceValues(func() (*zk.Conn, error) {
			conn, _, err := zk.Connect(strings.Split(strings.ReplaceAll(addrs, " ", ""), ","), 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
			return conn, err
		})}
	},
}

// A zooKeeperReader lists the instances under dir. It connects at the first look.
type zooKeeperReader struct {
	dir     string
	connect func() (*zk.Conn, error)
}

func (z zooKeeperReader) Close() {
	if conn, err := z.connect(); err == nil {
		conn.Close()
	}
}

func (z zooKeeperReader) List(ctx context.Context) (map[string]bool, error) {
	conn, err := z.connect()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, conn.Close)()
	children, _, err := conn.Children(z.dir)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, err
	}
	addrs := map[string]bool{}
	for _, child := range children {
		var node struct {
			Address string
			Port    int
		}
		data, _, err := conn.Get(path.Join(z.dir, child))
		if err == nil {
			err = json.Unmarshal(data, &node)
		}
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
		addrs[net.JoinHostPort(node.Address, strconv.Itoa(node.Port))] = true
	}
	return addrs, nil
}
