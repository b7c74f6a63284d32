// Kratos is a kratos app with its HTTP transport.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/go-kratos/kratos/v2"
	"github.com/go-kratos/kratos/v2/transport/http"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

func main() {
	flag.Parse()
	server := http.NewServer(http.Address(*shared.Addr))
	for path, handler := range shared.Routes {
		server.HandleFunc(path, handler)
	}
	if *shared.Metrics != "" {
		server = measuredServer()
	}
	app := kratos.New(kratos.Server(server), kratos.BeforeStop(func(context.Context) error {
		time.Sleep(*shared.Sleep)
		return nil
	}))
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}
