// Package naming speaks the Nacos 2 protocols for naming and for settings, with the SDK's gRPC stubs
// and message types.
//
// It does not use the SDK's own client (2.3.2), which cannot promise that a
// deregistered instance stays away: a reconnect that is under way may finish
// after the client is closed and replay the registration. That client also
// takes no contexts, hides a failed dial, races on reconnect, ends the process
// on a bad certificate and logs access tokens. Here a [Conn] is one TCP
// connection that never redials, so closing it is final.
package naming

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"

	"github.com/lastcall/lastcall/config"
)

// errDenied means that Nacos refused the credentials, or the lack of them.
var errDenied = errors.New("access denied")

// IsDenied reports whether Nacos has refused the credentials, or the user lacks a permission.
func IsDenied(err error) bool { return errors.Is(err, errDenied) }

// A Server is one node of a Nacos cluster.
type Server struct{ HTTP, GRPC string }

// ParseServer reads the host:port of a node's HTTP port. Its errors do not
// quote addr, which may be a URL with a password.
func ParseServer(addr string) (Server, error) {
	host, text, err := net.SplitHostPort(addr)
	if err != nil || host == "" || strings.ContainsAny(addr, "/@?# ") {
		return Server{}, errors.New("want host:port, such as 127.0.0.1:8848, with no scheme, user or path")
	}
	const highest = math.MaxUint16 - constant.RpcPortOffset
	port, err := strconv.Atoi(text)
	if err != nil || port < 1 || port > highest {
		return Server{}, fmt.Errorf("want a port from 1 to %d, as gRPC is on the port + %d", highest, constant.RpcPortOffset)
	}
	return Server{HTTP: addr, GRPC: net.JoinHostPort(host, strconv.Itoa(port+constant.RpcPortOffset))}, nil
}

// A Cluster makes connections to Nacos. Calls to Connect must not overlap.
type Cluster struct {
	Servers     []Server
	ContextPath string // of the HTTP API
	Username    string // empty for no login
	Password    config.Secret
	TLS         *tls.Config   // nil for none
	ForSettings bool          // its connections are to the config module, and not to naming
	Timeout     time.Duration // for one server to connect, or to answer a health check

	order []int // of Servers; the one tried longest ago is first
}

// Connect returns a connection to the first server that answers and on which
// use succeeds. It tries each server once, in an order of its own that spreads
// replicas over the cluster, and the one that it used last at the end.
func (c *Cluster) Connect(ctx context.Context, use func(context.Context, *Conn) error) (*Conn, error) {
	if c.order == nil {
		c.order = rand.Perm(len(c.Servers))
	}
	var errs []error
	for range c.Servers {
		server := c.Servers[c.order[0]]
		c.order = append(c.order[1:], c.order[0])
		conn, err := c.try(ctx, server, use)
		if err == nil {
			return conn, nil
		}
		errs = append(errs, fmt.Errorf("at %s: %w", server.HTTP, err))
		// The other servers would refuse too, and might lock the account.
		if ctx.Err() != nil || errors.Is(err, errDenied) {
			break
		}
	}
	return nil, errors.Join(errs...)
}

func (c *Cluster) try(ctx context.Context, server Server, use func(context.Context, *Conn) error) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	conn, err := dial(ctx, c, server)
	if err != nil {
		return nil, fmt.Errorf("connect to the gRPC port %s (the port + %d): %w", server.GRPC, constant.RpcPortOffset, err)
	}
	if err = conn.login(ctx); err == nil {
		err = use(ctx, conn)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
