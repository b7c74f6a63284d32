package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

type server struct {
	container *lifecycle.Container
	config    Config
	scrapes   *scrapes
	http      *http.Server
	listener  net.Listener
	served    chan struct{}
}

func newServer(c *lifecycle.Container, cfg Config, scrapes *scrapes, routes http.Handler) *server {
	return &server{container: c, config: cfg, scrapes: scrapes, served: make(chan struct{}), http: &http.Server{
		Handler:     routes,
		ReadTimeout: 10 * time.Second,
		IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(c.Logger().Handler(), slog.LevelWarn),
	}}
}

func (s *server) start(ctx context.Context) (err error) {
	if s.http.TLSConfig, err = s.config.TLS.Server(); err != nil {
		return err
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.Addr); err != nil {
		return fmt.Errorf("%w; the setting is admin.addr", err)
	}
	s.container.Logger().Info("serving probes and metrics", "addr", s.addr().String())
	go s.serve()
	return nil
}

func (s *server) serve() {
	defer close(s.served)
	var err error
	if s.http.TLSConfig != nil {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		err = s.http.Serve(s.listener)
	}
	if !errors.Is(err, http.ErrServerClosed) {
		s.container.Fail(fmt.Errorf("serve admin: %w", err))
	}
}

func (s *server) addr() net.Addr { return s.listener.Addr() }

// stop drains only the scrape that tells of an unclean stop: no probe or profile is worth delaying the exit.
func (s *server) stop(ctx context.Context) error {
	if s.scrapes.await(ctx) {
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		_ = s.http.Shutdown(ctx) // Close ends the rest
	}
	err := s.http.Close()
	<-s.served
	return err
}
