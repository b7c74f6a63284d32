package zookeeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/lastcall/lastcall/modules/internal/liblog"
)

// A session is one ZooKeeper session. The library moves it between servers,
// and its calls take no context: do makes up for that.
type session struct {
	*zk.Conn
	cfg Config
	tls *tls.Config

	usable context.Context // ends, with the reason, once the session should be replaced
	retire context.CancelCauseFunc

	mu      sync.Mutex // guards the rest
	socket  net.Conn
	dialErr error       // of the latest dial
	absent  *time.Timer // runs while no server holds the session
	cut     bool
}

// connect returns a session on which use has succeeded, within cfg.Timeout.
func connect(ctx context.Context, cfg Config, use func(*session) error) (s *session, err error) {
	s = &session{cfg: cfg}
	if s.tls, err = cfg.TLS.Client(); err != nil {
		return nil, fmt.Errorf("settings %s: %w", name, err)
	}
	s.usable, s.retire = context.WithCancelCause(context.Background())
	s.Conn, _, err = zk.Connect(cfg.Addrs, cfg.SessionTimeout,
		zk.WithDialer(s.dial), zk.WithHostProvider(new(hosts)), zk.WithEventCallback(s.observe), zk.WithLogger(liblog.Printer{Library: "zookeeper", Level: slog.LevelDebug}))
	if err != nil {
		return nil, err
	}
	err = s.do(ctx, func() error {
		if cfg.Username != "" {
			if err := s.AddAuth("digest", []byte(cfg.Username+":"+string(cfg.Password))); err != nil {
				return err
			}
		}
		return use(s)
	})
	if err != nil {
		s.close(ctx)
		return nil, fmt.Errorf("at %s: %w", strings.Join(cfg.Addrs, ", "), err)
	}
	return s, nil
}

// do runs calls of the library. If ctx ends or cfg.Timeout passes first, it
// cuts the session off, which makes them return.
func (s *session) do(ctx context.Context, calls func() error) error {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	spare := context.AfterFunc(ctx, s.cutOff)
	err := calls()
	spare()
	switch {
	case errors.Is(err, zk.ErrNoAuth) || errors.Is(err, zk.ErrAuthFailed):
		return fmt.Errorf("%w; check zookeeper.username and zookeeper.password, and the ACL of zookeeper.root", err)
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("no answer: %w", ctx.Err())
	case errors.Is(err, zk.ErrNoServer):
		s.mu.Lock()
		defer s.mu.Unlock()
		return cmp.Or(s.dialErr, err)
	}
	return err
}

func (s *session) dial(network, addr string, _ time.Duration) (socket net.Conn, err error) {
	// One server that is unreachable must leave time for the others.
	dialer := &net.Dialer{Timeout: s.cfg.Timeout / time.Duration(len(s.cfg.Addrs))}
	if s.tls != nil {
		socket, err = (&tls.Dialer{NetDialer: dialer, Config: s.tls}).DialContext(s.usable, network, addr)
	} else {
		socket, err = dialer.DialContext(s.usable, network, addr)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dialErr = err; err != nil {
		return nil, err
	}
	if s.cut {
		return nil, errors.Join(net.ErrClosed, socket.Close())
	}
	s.socket = socket
	return socket, nil
}

// observe also gives up a session that no server has taken for its whole
// timeout. The library would offer it for ever to a server that lost its data.
func (s *session) observe(e zk.Event) {
	if e.Type != zk.EventSession {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.State == zk.StateExpired:
		s.retire(zk.ErrSessionExpired)
	case e.State == zk.StateHasSession && s.absent != nil:
		s.absent.Stop()
		s.absent = nil
	case e.State == zk.StateDisconnected && s.absent == nil && !s.cut:
		s.absent = time.AfterFunc(s.cfg.SessionTimeout, func() { s.retire(zk.ErrNoServer) })
	}
}

// localIP is this host's address on the route to the server.
func (s *session) localIP() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.socket.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
}

// close ends the session, and with it its nodes, if a server can be told.
func (s *session) close(ctx context.Context) {
	if s.usable.Err() == nil && s.State() == zk.StateHasSession {
		said := make(chan struct{})
		go func() { s.Close(); close(said) }()
		select {
		case <-said:
		case <-ctx.Done():
		}
	}
	s.cutOff()
}

// cutOff is final, and does not wait for a server.
func (s *session) cutOff() {
	s.retire(net.ErrClosed)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut = true
	if s.socket != nil {
		s.socket.Close()
	}
	go s.Close() // it fails pending calls at once, then waits a second for an answer
}

// hosts offers the addresses in turn, as they are. The library's own provider
// resolves them once, which defeats TLS and fails if one of them is unknown.
type hosts struct {
	addrs       []string
	next, tried int
}

func (h *hosts) Init(addrs []string) error { h.addrs = addrs; return nil }
func (h *hosts) Len() int                  { return len(h.addrs) }
func (h *hosts) Connected()                { h.tried = 0 }

func (h *hosts) Next() (addr string, allFailed bool) {
	if h.tried++; h.tried > len(h.addrs) {
		h.tried, allFailed = 1, true
	}
	h.next = (h.next + 1) % len(h.addrs)
	return h.addrs[h.next], allFailed
}
