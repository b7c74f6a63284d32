// Fx is net/http under a plain fx hook.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

func main() {
	flag.Parse()
	fx.New(fx.NopLogger, fx.Provide(http.NewServeMux), fx.Invoke(shared.AddRoutes, serve)).Run()
}

func serve(lc fx.Lifecycle, mux *http.ServeMux) {
	server := &http.Server{Addr: *shared.Addr, Handler: mux}
	lc.Append(fx.StartStopHook(
		func() { go func() { log.Print(server.ListenAndServe()) }() },
		func(ctx context.Context) error {
			time.Sleep(*shared.Sleep)
			return server.Shutdown(ctx)
		},
	))
}
