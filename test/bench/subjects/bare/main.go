// Bare is net/http with the usual Shutdown.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

func main() {
	flag.Parse()
	mux := http.NewServeMux()
	shared.AddRoutes(mux)
	server := &http.Server{Addr: *shared.Addr, Handler: mux}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { log.Print(server.ListenAndServe()) }()
	<-signalled.Done()
	time.Sleep(*shared.Sleep)
	log.Print(server.Shutdown(context.Background()))
}
