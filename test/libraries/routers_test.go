// Package libraries tries the modules with libraries that users bring, and that Lastcall does not depend on.
package libraries

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/httpserver"
)

var server = fx.Options(lifecycle.Module(), httpserver.Module(), config.Set("http.addr", "127.0.0.1:0"))

func teapot(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }

func newChi() *chi.Mux {
	r := chi.NewRouter()
	r.Get("/tea", teapot)
	return r
}

func newGin() *gin.Engine {
	r := gin.New()
	r.GET("/tea", gin.WrapF(teapot))
	return r
}

func TestARouterIsServedWhateverTypeItIsProvidedAs(t *testing.T) {
	for name, router := range map[string]fx.Option{
		"*chi.Mux":    fx.Provide(newChi),
		"chi.Router":  fx.Provide(func() chi.Router { return newChi() }),
		"*gin.Engine": fx.Module("web", fx.Provide(newGin)),
		"gin.IRouter": fx.Provide(func() gin.IRouter { return newGin() }),
		"*echo.Echo":  fx.Options(fx.Provide(echo.New), fx.Invoke(func(e *echo.Echo) { e.GET("/tea", echo.WrapHandler(http.HandlerFunc(teapot))) })),
		"mounted":     fx.Options(fx.Provide(newGin), fx.Invoke(func(mux *http.ServeMux, r *gin.Engine) { mux.Handle("/", r) })),
		"and a group": fx.Provide(newGin, func(r *gin.Engine) *gin.RouterGroup { return r.Group("/v1") }),
		"chosen":      fx.Provide(newGin, chi.NewRouter, func(r *gin.Engine) http.Handler { return r }),
	} {
		t.Run(name, func(t *testing.T) {
			resp, err := http.Get(lifecycletest.Start(t, server, router).URL("http") + "/tea")
			if err != nil {
				t.Fatal(err)
			}
			if resp.Body.Close(); resp.StatusCode != http.StatusTeapot {
				t.Errorf("got %s", resp.Status)
			}
		})
	}
}

func TestARouterThatWouldNotBeServedFailsTheStart(t *testing.T) {
	for want, routers := range map[string]fx.Option{
		"several routers (*chi.Mux, *gin.Engine)": fx.Provide(newChi, newGin),
		"*gin.Engine would not be served":         fx.Options(fx.Provide(newGin), fx.Invoke(func(mux *http.ServeMux) { mux.HandleFunc("GET /orders/{id}", teapot) })),
	} {
		if err := fx.New(fx.NopLogger, server, routers).Start(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARoutersRequestsAreMeasuredByItsRoutes(t *testing.T) {
	for name, c := range map[string]struct {
		router      any
		route, rest string
	}{
		"gin": {func() *gin.Engine {
			r := gin.New()
			r.GET("/v1/orders/:id", gin.WrapF(teapot))
			r.GET("/v1/orders/new", gin.WrapF(teapot))
			r.GET("/files/*name", gin.WrapF(teapot))
			return r
		}, "/v1/orders/:id", "/files/*name"},
		"chi": {func() chi.Router {
			r := chi.NewRouter()
			r.Route("/v1/orders", func(r chi.Router) { r.Get("/{id}", teapot); r.Get("/new", teapot) })
			r.Get("/files/*", teapot)
			return r
		}, "/v1/orders/{id}", "/files/*"},
		"echo": {func() *echo.Echo {
			e, h := echo.New(), echo.WrapHandler(http.HandlerFunc(teapot))
			e.GET("/v1/orders/:id", h)
			e.GET("/v1/orders/new", h)
			e.GET("/files/*", h)
			return e
		}, "/v1/orders/:id", "/files/*"},
	} {
		t.Run(name, func(t *testing.T) {
			app := lifecycletest.Start(t, server, admin.Module(), config.Set("admin.addr", "127.0.0.1:0"),
				httpserver.Named("shop"), config.Set("http.named.shop.addr", "127.0.0.1:0"), fx.Provide(fx.Annotate(c.router, fx.ResultTags(`name:"shop"`))))
			for _, path := range []string{"/v1/orders/1", "/v1/orders/2", "/v1/orders/new", "/files/a/b", "/nothing"} {
				get(t, app.URL("http.shop")+path)
			}
			metrics := get(t, app.URL("admin")+"/metrics")
			for _, want := range []string{`"418",http_route="` + c.route + `",step="http.shop"} 2`, `"418",http_route="/v1/orders/new",step="http.shop"} 1`,
				`"418",http_route="` + c.rest + `",step="http.shop"} 1`, `"404",http_route="",step="http.shop"} 1`} {
				if !strings.Contains(metrics, want) {
					t.Fatalf("no %s in:\n%s", want, metrics)
				}
			}
		})
	}
}

func get(t *testing.T, url string) string {
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestRoutesThatDifferWithinASegmentKeepTheirNamesBehindMiddleware(t *testing.T) {
	routes := map[string]string{"/v1/orders:search": "/v1/orders:search", "/v1/7": "/v1/{id}", "/v1/7:pay": "/v1/{id}:pay", "/f/a.json": "/f/{n}.json", "/f/a.xml": "/f/{n}.xml", "/n/1": "/n/{id:[0-9]{1,3}}", "/n/a": "/n/{name}"}
	r := chi.NewRouter()
	for _, route := range routes {
		r.Get(route, teapot)
	}
	app := lifecycletest.Start(t, server, admin.Module(), config.Set("admin.addr", "127.0.0.1:0"), fx.Supply(r),
		fx.Provide(func(r *chi.Mux) http.Handler { return http.MaxBytesHandler(r, 1) }))
	for path, route := range routes {
		if get(t, app.URL("http")+path); !strings.Contains(get(t, app.URL("admin")+"/metrics"), `http_route="`+route+`",step="http"} 1`+"\n") {
			t.Errorf("%s is not counted under %s", path, route)
		}
	}
}
