package realserver

import (
	"errors"
	"math/rand/v2"
	"net"
)

// reserve finds a port p such that p+offset is free for each offset. It looks
// below the range that the kernel hands out, so that no client or :0 listener
// takes the port while its server is down, and holds the UDP port of the same
// number as a claim that other test processes can see.
func (s *Server) reserve(offsets ...int) (int, error) {
	var err error
search:
	for range 200 {
		port := 20000 + rand.IntN(10000)
		for _, offset := range append(offsets, 0) {
			if err = s.claim(port + offset); err != nil {
				continue search
			}
		}
		return port, nil
	}
	return 0, errors.Join(errors.New("found no free port on loopback"), err)
}

func (s *Server) claim(port int) error {
	claim, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	s.reserved = append(s.reserved, claim)
	trial, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return trial.Close()
}
