package httpserver_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	announce "github.com/lastcall/lastcall/modules/registry"
)

func ExampleNamed() {
	type params struct {
		fx.In
		Mux *http.ServeMux `name:"internal"`
	}
	internal := fx.Options(
		httpserver.Named("internal"),
		fx.Invoke(func(p params) { p.Mux.Handle("GET /old", http.NotFoundHandler()) }),
	)
	fmt.Println(fx.New(fx.NopLogger, lifecycle.Module(), internal, config.Set("http.named.internal.addr", "127.0.0.1:0")).Err())
	// Output: <nil>
}

var internal = fx.Options(httpserver.Module(), httpserver.Named("internal"), config.Set("http.named.internal.addr", "127.0.0.1:0"))

func TestANamedServerHasItsOwnRoutesAndIsDrained(t *testing.T) {
	entered := make(chan struct{})
	app := apptest.Start(t, internal, fx.Invoke(fx.Annotate(func(mux *http.ServeMux) {
		mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
			close(entered)
			<-lifecycle.Stopping(r.Context())
			w.WriteHeader(http.StatusTeapot)
		})
	}, fx.ParamTags(`name:"internal"`))))
	get := func(step string) int {
		resp, err := http.Get("http://" + app.Container.Addr(step).String() + "/slow")
		if err != nil {
			return 0
		}
		defer resp.Body.Close()
		_, _ = io.Copy(io.Discard, resp.Body)
		return resp.StatusCode
	}
	if got := get("http"); got != http.StatusNotFound {
		t.Errorf("the first server answers %d", got)
	}
	if at, err := announce.Locate(app.Container.Steps(), "nacos", "", 0); err != nil || fmt.Sprint("127.0.0.1:", at.Port) != app.Container.Addr("http").String() {
		t.Errorf("a registry would announce %v, %v", at, err)
	}
	answer := make(chan int)
	go func() { answer <- get("http.internal") }()
	<-entered
	report, err := app.Halt()
	if step, _ := report.Step("http.internal"); err != nil || step.Finished != 1 || <-answer != http.StatusTeapot {
		t.Errorf("got %+v, %v", step, err)
	}
}

func TestANamedServerNeedsAnAddressAndRoutes(t *testing.T) {
	apptest.WantError(t, apptest.New(t, httpserver.Named("internal")).Start(t.Context()), "http.named.internal: addr is not set")
	apptest.WantError(t, apptest.New(t, internal).Start(t.Context()), `has no routes`, `name:"internal"`)
}
