package httpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

type server struct {
	names
	container *lifecycle.Container
	routes    *routes
	tls       config.TLS
	http      *http.Server
	handler   *handler
	stopping  chan struct{} // closed when the wait is over

	// These are set by start.
	listener *listener
	secure   bool
	cancel   context.CancelFunc // cancels every request's context
	served   chan struct{}      // closed when the last connection has been accepted
}

func newServer(p params, routes *routes) (*server, error) {
	c, src, cfg := p.Container, p.Source, defaultConfig()
	if p.name != "" {
		cfg.Addr = ""
	}
	if err := src.Decode(p.section, &cfg); err != nil {
		return nil, err
	}
	s := &server{names: p.names, container: c, routes: routes, tls: cfg.TLS, stopping: make(chan struct{}), served: make(chan struct{})}
	s.http = &http.Server{
		Addr:              cfg.Addr,
		Handler:           routes.handler(),
		ReadHeaderTimeout: cfg.ReadHeaderTimeout,
		ReadTimeout:       cfg.ReadTimeout,
		WriteTimeout:      cfg.WriteTimeout,
		IdleTimeout:       cfg.IdleTimeout,
		ErrorLog:          slog.NewLogLogger(c.Logger().Handler(), slog.LevelWarn),
		Protocols:         new(http.Protocols),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	src.Apply(p.section, s.http)
	if s.http.TLSConfig != nil && cfg.TLS != (config.TLS{}) {
		return nil, fmt.Errorf("TLS is set both in %s.tls and by config.Adjust; keep one", p.section)
	}
	s.handler = newHandler(c, p.step, observed(p, routes, s.http.Handler, cfg.ProbePaths), cfg.ProbePaths)
	s.http.Handler = s.handler
	return s, nil
}

func (s *server) start(ctx context.Context) (err error) {
	if err := s.routes.choose(); err != nil {
		return err
	}
	s.routes.learn(s.container)
	if s.http.TLSConfig == nil {
		if s.http.TLSConfig, err = s.tls.Server(); err != nil {
			return err
		}
	}
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", s.http.Addr)
	if err != nil {
		return fmt.Errorf("%w; the setting is %s.addr", err, s.section)
	}
	s.listener = newListener(tcp.(*net.TCPListener))
	s.attach()
	s.secure = s.http.TLSConfig != nil
	s.container.Logger().Info("serving HTTP", "addr", tcp.Addr().String(), "tls", s.secure, "step", s.step)
	go s.serve()
	return nil
}

// attach sets the server's callbacks, and keeps those of the app.
func (s *server) attach() {
	base := context.Background()
	if s.http.BaseContext != nil {
		base = s.http.BaseContext(s.listener)
	}
	base, s.cancel = context.WithCancel(lifecycle.WithStopping(base, s.stopping))
	s.http.BaseContext = func(net.Listener) context.Context { return base }

	connContext, connState := s.http.ConnContext, s.http.ConnState
	s.http.ConnContext = func(ctx context.Context, nc net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, nc)
		}
		return context.WithValue(ctx, connKey{}, connOf(nc))
	}
	s.http.ConnState = func(nc net.Conn, state http.ConnState) {
		if connOf(nc).observe(nc, state); connState != nil {
			connState(nc, state)
		}
	}
}

func (s *server) serve() {
	defer close(s.served)
	defer s.listener.Close()
	var err error
	if s.secure {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		err = s.http.Serve(s.listener)
	}
	if !errors.Is(err, net.ErrClosed) {
		s.container.Fail(fmt.Errorf("serve HTTP: %w", err))
	}
}

func (s *server) addr() net.Addr { return s.listener.Addr() }

// stop does not watch its context: force ends each of its waits.
func (s *server) stop(ctx context.Context) error {
	defer s.cancel()
	close(s.stopping)
	conns := s.listener.conns
	s.listener.drain()
	conns.each((*conn).drain)
	<-s.served
	conns.each((*conn).drain) // those from the backlog

	// Shutdown drops any HTTP/1 request that it finds unread, so it comes only
	// now. It is the one way to send GOAWAY, but its wait polls: leave that out.
	conns.waitUntilNone((*conn).mayGetRequest)
	over, cancel := context.WithCancel(ctx)
	cancel()
	_ = s.http.Shutdown(over)
	conns.each((*conn).goAway)

	conns.waitUntilNone(func(*conn) bool { return true })
	s.handler.requests.Close()
	if ctx.Err() != nil {
		return errors.New("requests or connections were still open; a stream should end when lifecycle.Stopping(ctx) is closed")
	}
	return nil
}

func (s *server) force() {
	s.handler.requests.Abandon()
	s.listener.Close()
	<-s.served
	// Connections go first, or a cancelled handler could pass for one that has answered 200.
	s.listener.conns.each(func(c *conn) { c.Close() })
	s.cancel()
}
