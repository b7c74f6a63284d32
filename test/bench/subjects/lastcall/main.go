// Lastcall is a service with HTTP alone, at its defaults.
package main

import (
	"flag"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

func main() {
	flag.Parse()
	fx.New(fx.NopLogger, lifecycle.Module(), httpserver.Module(), config.Set("http.addr", *shared.Addr), fx.Invoke(shared.AddRoutes)).Run()
}
