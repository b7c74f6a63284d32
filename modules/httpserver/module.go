// Package httpserver serves HTTP/1.1 and HTTP/2, and loses no request that it
// has accepted when the service stops.
//
// From the signal on, it serves as usual but answers with "Connection: close".
// After the wait it accepts no more connections, and finishes what it has.
// Streams and WebSockets should end when lifecycle.Stopping(r.Context()) is closed.
//
// To change what the settings do not cover, adjust the [*http.Server] with
// [config.Adjust].
package httpserver

import (
	"cmp"
	"net/http"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
)

const name = "http" // of the step, and of the settings' section

// Module provides a [*http.ServeMux] and serves it. If the app provides an
// [http.Handler], or one router of another type such as *gin.Engine or
// chi.Router, it serves that instead. Its section and its step are "http".
func Module() fx.Option {
	return fx.Module(name,
		need.Lifecycle("httpserver"),
		fx.Provide(http.NewServeMux),
		fx.Invoke(install),
	)
}

type params struct {
	fx.In
	Container *lifecycle.Container
	Source    *config.Source
	Mux       *http.ServeMux
	Handler   http.Handler `optional:"true"`
}

func install(p params) error {
	routes, err := findRoutes(p)
	if err != nil {
		return err
	}
	s, err := newServer(p.Container, p.Source, routes)
	if err != nil {
		return err
	}
	p.Container.Append(lifecycle.Hook{
		Name:        name,
		Stage:       lifecycle.Server,
		Independent: true,
		OnStart:     s.start,
		OnStop:      s.stop,
		Force:       s.force,
		Work:        s.handler.requests.Work,
		Takes:       s.handler.meter.Takes,
		Addr:        s.addr,
		Listens:     s.http.Addr,
		Check:       func([]lifecycle.Status) error { _, err := s.tls.Server(); return cmp.Or(routes.choose(), err) },
		TLS:         func() bool { return s.secure },
	})
	return nil
}
