package process

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// ListenLow takes a free loopback port for a child to listen on once it is closed. It looks below
// the ports that the kernel gives to clients, one of which might take it meanwhile.
func ListenLow() (l net.Listener, err error) {
	for range 100 {
		if l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(10000))); err == nil {
			break
		}
	}
	return l, err
}
