package redis

import (
	"net"
	"syscall"
)

// hungUp reports whether the peer has closed a TCP connection. It asks for the
// socket's state, since a peek would find only the last record of TLS.
func hungUp(conn net.Conn) bool {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return false
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	const closed, closeWait = 7, 8 // from linux/tcp_states.h
	var info [4]byte               // the start of struct tcp_info, whose first byte is the state
	_ = socket.Control(func(fd uintptr) {
		// This is package syscall's way to read an option as four bytes.
		info, _ = syscall.GetsockoptInet4Addr(int(fd), syscall.IPPROTO_TCP, syscall.TCP_INFO)
	})
	return info[0] == closed || info[0] == closeWait
}
