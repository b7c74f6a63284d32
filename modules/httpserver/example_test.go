package httpserver_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
)

func addRoutes(mux *http.ServeMux) {
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for http.NewResponseController(w).Flush() == nil {
			select {
			case now := <-time.After(time.Minute):
				fmt.Fprintf(w, "data: %s\n\n", now)
			case <-lifecycle.Stopping(r.Context()):
				fmt.Fprint(w, "event: reconnect\n\n")
				return
			case <-r.Context().Done():
				return
			}
		}
	})
}

func Example() {
	var c *lifecycle.Container
	app := fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		httpserver.Module(),
		fx.Invoke(addRoutes),
		config.Adjust("http", func(s *http.Server) { s.MaxHeaderBytes = 64 << 10 }),
		config.Set("http.addr", "127.0.0.1:0"),
		fx.Populate(&c),
	)
	if err := app.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	resp, err := http.Get("http://" + c.Addr("http").String() + "/events")
	if err != nil {
		log.Fatal(err)
	}
	if err := app.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(os.Stdout, resp.Body)
	resp.Body.Close()
	// Output: event: reconnect
}
