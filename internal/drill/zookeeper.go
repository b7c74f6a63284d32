package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// zooKeeper lists the instances under dir. It connects at the first look.
func zooKeeper(addrs, dir string) registry {
	connect := sync.OnceValues(func() (*zk.Conn, error) {
		conn, _, err := zk.Connect(strings.Split(strings.ReplaceAll(addrs, " ", ""), ","), 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
		return conn, err
	})
	return registry{
		name: "zookeeper",
		list: func(ctx context.Context, replicas []*replica) ([]*replica, error) {
			conn, err := connect()
			var listed map[string]bool
			if err == nil {
				defer context.AfterFunc(ctx, conn.Close)()
				listed, err = zooKeeperInstances(conn, dir)
			}
			if err != nil {
				return nil, fmt.Errorf("list the instances in ZooKeeper at %s: %w", addrs, err)
			}
			return slices.DeleteFunc(replicas, func(r *replica) bool { return !listed[r.addr] }), nil
		},
		close: func() {
			if conn, err := connect(); err == nil {
				conn.Close()
			}
		},
	}
}

func zooKeeperInstances(conn *zk.Conn, dir string) (map[string]bool, error) {
	children, _, err := conn.Children(dir)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, err
	}
	addrs := map[string]bool{}
	for _, child := range children {
		var node struct {
			Address string
			Port    int
		}
		data, _, err := conn.Get(path.Join(dir, child))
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
