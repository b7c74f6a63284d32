package nacos_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// A link relays connections to a registry's gRPC port, and can fail.
type link struct {
	addr      string      // for nacos.addrs
	frozen    atomic.Bool // connections stay open, but nothing passes
	abandoned sync.Map    // the registry's ends that stay open

	mu     sync.Mutex
	target string     // empty while down
	conns  []net.Conn // in pairs: the service's end, and the registry's
}

func shiftPort(addr string, by int) string {
	at := netip.MustParseAddrPort(addr)
	return netip.AddrPortFrom(at.Addr(), uint16(int(at.Port())+by)).String()
}

func newLink(t *testing.T, registry string) *link {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	l := &link{addr: shiftPort(ln.Addr().String(), -1000)}
	l.up(registry)
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			if upstream := l.open(conn); upstream != nil {
				relays.Go(func() { l.relay(conn, upstream) })
				relays.Go(func() { l.relay(upstream, conn) })
			}
		}
	})
	t.Cleanup(func() {
		ln.Close()
		l.down()
		relays.Wait()
	})
	return l
}

func (l *link) option() fx.Option { return config.Set("nacos.addrs", l.addr) }

func (l *link) open(conn net.Conn) net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.target != "" {
		if upstream, err := net.Dial("tcp", l.target); err == nil {
			l.conns = append(l.conns, conn, upstream)
			return upstream
		}
	}
	conn.Close()
	return nil
}

func (l *link) relay(from, to net.Conn) {
	_, _ = io.Copy(unlessFrozen{l, to}, from) // either side may hang up
	if _, abandoned := l.abandoned.Load(to); !abandoned && !l.frozen.Load() {
		to.Close()
	}
}

type unlessFrozen struct {
	link *link
	to   io.Writer
}

func (w unlessFrozen) Write(p []byte) (int, error) {
	if w.link.frozen.Load() {
		return len(p), nil
	}
	return w.to.Write(p)
}

func (l *link) freeze() { l.frozen.Store(true) }

func (l *link) up(registry string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = shiftPort(registry, 1000)
}

// down drops every connection, and new ones until up.
func (l *link) down() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.target, l.conns = "", nil
}

// abandon drops the service's end of every connection. The registry's ends
// stay open until the returned function is called.
func (l *link) abandon() (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var upstreams []net.Conn
	for pair := range slices.Chunk(l.conns, 2) {
		l.abandoned.Store(pair[1], true)
		upstreams = append(upstreams, pair[1])
		pair[0].Close()
	}
	return func() {
		for _, conn := range upstreams {
			conn.Close()
		}
	}
}

// closedPort returns an address that refuses connections. It is the near end
// of a connection, so nothing else can start to listen there.
func closedPort(t *testing.T) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { ln.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", ln.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}
