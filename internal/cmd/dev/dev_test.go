package dev

import (
	"net"
	"testing"
)

func TestTheConfiguredPortIsKeptButMovedToLoopback(t *testing.T) {
	// Another process may take the port between the two binds, but not every time.
	for range 10 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		addrs, err := freeAddrs(map[string]string{"http.addr": "0.0.0.0:" + port})
		if err == nil && addrs["http.addr"] == "127.0.0.1:"+port {
			return
		}
	}
	t.Error("a free port was never kept")
}
