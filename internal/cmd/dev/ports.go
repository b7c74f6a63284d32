package dev

import "net"

// listenNear binds loopback at the port of addr or, if that is taken, at a free one.
func listenNear(addr string) (net.Listener, error) {
	if _, port, err := net.SplitHostPort(addr); err == nil {
		if l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port)); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// freeAddrs returns a distinct, free loopback address for each of the wanted ones.
func freeAddrs(wanted map[string]string) (map[string]string, error) {
	addrs := map[string]string{}
	for key, addr := range wanted {
		l, err := listenNear(addr)
		if err != nil {
			return nil, err
		}
		defer l.Close() // held until all are chosen
		addrs[key] = l.Addr().String()
	}
	return addrs, nil
}
