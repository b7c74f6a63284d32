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
	"fmt"
	"net/http"
	"regexp"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// Module provides a [*http.ServeMux] and serves it. If the app provides an
// [http.Handler], or one router of another type such as *gin.Engine or
// chi.Router, it serves that instead. Its section and its step are "http".
func Module() fx.Option { return module(names{step: "http", section: "http"}) }

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)

// Named is [Module] for a further server. Its mux, and any handler or router for it, are tagged
// name:"NAME". Its section is http.named.NAME, which inherits nothing from http and needs an
// addr. Its step is "http.NAME".
func Named(name string) fx.Option {
	if !validName.MatchString(name) {
		return fx.Error(fmt.Errorf("httpserver: %q cannot name a server; use letters, digits, '_' and '-'", name))
	}
	return module(names{name: name, step: "http." + name, section: "http.named." + name})
}

// names are those of one server. name is "" for that of Module.
type names struct{ name, step, section string }

func module(n names) fx.Option {
	tag := fmt.Sprintf("name:%q", n.name)
	type served struct {
		mux     *http.ServeMux
		handler http.Handler
	}
	gather := func(mux *http.ServeMux, handler http.Handler) served { return served{mux, handler} }
	return fx.Module(n.step,
		need.Lifecycle("httpserver"),
		fx.Provide(fx.Annotate(http.NewServeMux, fx.ResultTags(tag))),
		fx.Provide(fx.Private, fx.Annotate(gather, fx.ParamTags(tag, tag+` optional:"true"`))),
		fx.Invoke(func(c *lifecycle.Container, src *config.Source, w watchers.In, s served) error {
			return install(params{n, c, src, w, s.mux, s.handler})
		}),
	)
}

type params struct {
	names
	Container *lifecycle.Container
	Source    *config.Source
	Watchers  watchers.In
	Mux       *http.ServeMux
	Handler   http.Handler // nil unless the app provides one
}

func install(p params) error {
	routes, err := findRoutes(p)
	if err != nil {
		return err
	}
	s, err := newServer(p, routes)
	if err != nil {
		return err
	}
	p.Container.Append(lifecycle.Hook{
		Name:        p.step,
		Stage:       lifecycle.Server,
		Independent: true,
		OnStart:     s.start,
		OnStop:      s.stop,
		Force:       s.force,
		Work:        s.handler.requests.Work,
		Takes:       s.handler.meter.Takes,
		Addr:        s.addr,
		Routes:      routes.list,
		Listens:     s.http.Addr,
		Check:       func([]lifecycle.Status) error { _, err := s.tls.Server(); return cmp.Or(routes.choose(), err) },
		TLS:         func() bool { return s.secure },
	})
	return nil
}
