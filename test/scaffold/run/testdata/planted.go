package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"

	"go.uber.org/fx"
)

var planted = fx.Invoke(func(mux *http.ServeMux) {
	var mu sync.Mutex
	dial := sync.OnceValues(func() (net.Conn, error) { return net.Dial("tcp", os.Getenv("LASTCALL_REDIS_ADDRS")) })
	mux.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		conn, err := dial()
		if err == nil {
			fmt.Fprint(conn, "*1\r\n$4\r\nPING\r\n")
			_, err = bufio.NewReader(conn).ReadString('\n')
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
})
