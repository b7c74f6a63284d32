package httpwatch_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpwatch"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func NewServer(lc fx.Lifecycle) *http.Server {
	server := &http.Server{Handler: http.NotFoundHandler()}
	server.Handler = httpwatch.Handler(lc, server.Handler)
	lc.Append(fx.StopHook(server.Shutdown))
	return server
}

func TestTheWaitEndsWhenTheCallersOfAnAppsOwnServerHaveLeft(t *testing.T) {
	var server *http.Server
	app := apptest.Start(t, fx.Provide(NewServer), fx.Populate(&server), lifecycle.Assign(NewServer, lifecycle.Server),
		config.Set("shutdown.timeout", "1h"), config.Set("shutdown.wait.max", "30m"), config.Set("shutdown.wait.min", "500ms"), config.Set("shutdown.wait.quiet", "10ms"))
	listening := httptest.NewServer(server.Handler)
	defer listening.Close()
	closes := func(path, agent string) bool {
		req, _ := http.NewRequest(http.MethodGet, listening.URL+path, nil)
		req.Header.Set("User-Agent", agent)
		resp, err := listening.Client().Do(req)
		apptest.Check(t, err)
		defer resp.Body.Close()
		return resp.Close
	}
	if closes("/orders", "shop") {
		t.Error("a running server closed the connection")
	}
	stopped := app.HaltLater()
	if !closes("/orders", "shop") || !closes("/healthz", "probe") {
		t.Error("a stopping server did not ask its caller to reconnect")
	}
	apptest.Check(t, stopped())
	if callers := app.Container.Callers(); len(callers) != 1 || !strings.Contains(callers[0].String(), "127.0.0.1 (shop)") || callers[0].State != lifecycle.CallerLeft {
		t.Errorf("got the callers %+v", callers)
	}
}

func TestWithoutTheLifecycleItOnlyServes(t *testing.T) {
	w := httptest.NewRecorder()
	NewServer(fxtest.NewLifecycle(t)).Handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusNotFound {
		t.Errorf("got %d", w.Code)
	}
}
