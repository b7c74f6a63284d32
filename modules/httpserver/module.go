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
	"net/http"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
)

const name = "http" // of the step, and of the settings' section

// Module provides a [*http.ServeMux] and serves it, or serves the app's
// [http.Handler] if it provides one. Its section and its step are "http".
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
	if p.Handler == nil {
		p.Handler = p.Mux
	}
	s, err := newServer(p.Container, p.Source, p.Handler)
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
		TLS:         func() bool { return s.secure },
	})
	return nil
}
