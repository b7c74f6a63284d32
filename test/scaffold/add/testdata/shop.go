// Command shop is an fx app that knows nothing of Lastcall.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"

	"go.uber.org/fx"
)

func newServer(lc fx.Lifecycle) *http.Server {
	server := new(http.Server)
	lc.Append(fx.Hook{
		OnStart: func(context.Context) error {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err == nil {
				go server.Serve(l)
			}
			return err
		},
		OnStop: server.Shutdown,
	})
	return server
}

func newDB(lc fx.Lifecycle) *sql.DB {
	lc.Append(fx.StopHook(func() { fmt.Println("database closed") }))
	return nil
}

func main() {
	fx.New(
		fx.Provide(newServer, newDB),
		fx.Invoke(func(*http.Server, *sql.DB) {}),
	).Run()
}
