//go:build unix

// Package fence keeps an app off the network while it is asked for its plan: nothing can reach
// a port of its own, and its connections are refused. scaffold links this file into that one
// build, and reads what the app has tried. It uses the variables that package net keeps for its tests.
package fence

import (
	"encoding/json"
	"net/netip"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	_ "unsafe" // for linkname
)

//go:linkname connect net.connectFunc
var connect func(int, syscall.Sockaddr) error

//go:linkname listen net.listenFunc
var listen func(int, int) error

//go:linkname accept internal/poll.AcceptFunc
var accept func(int) (int, syscall.Sockaddr, error)

//go:linkname accept4 internal/poll.Accept4Func
var accept4 func(int, int) (int, syscall.Sockaddr, error)

func init() {
	if os.Getenv("SCAFFOLD_FENCE") == "" {
		return
	}
	listen = func(int, int) error { return nil } // a constructor may bind its port
	accept = func(fd int) (int, syscall.Sockaddr, error) {
		addr, _ := syscall.Getsockname(fd) // nil is told as no address
		if stack := record("serves", addr); strings.HasPrefix(stack, "goroutine 1 ") {
			os.Exit(1) // main would wait here for ever
		}
		return -1, nil, syscall.EAGAIN
	}
	accept4 = func(fd, _ int) (int, syscall.Sockaddr, error) { return accept(fd) }
	connect = func(fd int, addr syscall.Sockaddr) error {
		// Without UDP, there would be no DNS, and no way to learn the host's own address.
		if kind, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); kind == syscall.SOCK_STREAM {
			if record("connects", addr); os.Getenv("SCAFFOLD_FENCE_CONNECT") == "" {
				return syscall.ECONNREFUSED
			}
		}
		return syscall.Connect(fd, addr)
	}
}

var recorded sync.Map

// record writes each attempt once, and returns the caller's stack.
func record(kind string, addr syscall.Sockaddr) (stack string) {
	attempt := struct{ Kind, Addr, Stack string }{Kind: kind, Stack: string(debug.Stack())}
	switch addr := addr.(type) {
	case *syscall.SockaddrInet4:
		attempt.Addr = netip.AddrPortFrom(netip.AddrFrom4(addr.Addr), uint16(addr.Port)).String()
	case *syscall.SockaddrInet6:
		attempt.Addr = netip.AddrPortFrom(netip.AddrFrom16(addr.Addr), uint16(addr.Port)).String()
	case *syscall.SockaddrUnix:
		attempt.Addr = addr.Name
	}
	if _, again := recorded.LoadOrStore(kind+attempt.Addr, true); again {
		return attempt.Stack
	}
	stack = attempt.Stack
	// A client that dials in a goroutine of its own leaves the constructor that waits for it on another stack.
	all := make([]byte, 1<<20)
	for goroutine := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		if kind == "connects" && strings.Contains(goroutine, "go.uber.org/fx.New(") {
			attempt.Stack += "\n" + goroutine
		}
	}
	if file, err := os.OpenFile(os.Getenv("SCAFFOLD_FENCE"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_ = json.NewEncoder(file).Encode(attempt) // the fence holds without its record
		file.Close()
	}
	return stack
}
