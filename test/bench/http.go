package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

// callers are kept-alive connections. They write requests by hand, to leave the
// processors to the server.
type callers []net.Conn

func (s *server) dial(n int) (all callers) {
	buffer := make([]byte, 4096)
	for range n {
		c := must(net.Dial("tcp", s.addr))
		exchange(c, buffer)
		all = append(all, c)
	}
	return all
}

func (all callers) close() {
	for _, c := range all {
		c.Close()
	}
}

func exchange(c net.Conn, buffer []byte) {
	must(io.WriteString(c, "POST /ok HTTP/1.1\r\nHost: bench\r\nContent-Length: 0\r\n\r\n"))
	for n := 0; !bytes.HasSuffix(buffer[:n], []byte("\r\n\r\nok")); {
		n += must(c.Read(buffer[n:]))
	}
}

func (s *server) usage() (u shared.Usage) {
	check(json.Unmarshal(must(s.post("/usage", "")), &u))
	return u
}

// A slice is a short burst of as many requests as a server will take.
type slice struct{ perSecond, cpuEach, allocationsEach float64 }

func (s *server) slice() slice {
	callers := s.dial(32)
	defer callers.close()
	before, began := s.usage(), time.Now()
	var requests atomic.Int64
	var sending sync.WaitGroup
	for _, c := range callers {
		sending.Go(func() {
			for buffer := make([]byte, 4096); time.Since(began) < 300*time.Millisecond; requests.Add(1) {
				exchange(c, buffer)
			}
		})
	}
	sending.Wait()
	took, after, n := time.Since(began), s.usage(), float64(requests.Load())
	return slice{n / took.Seconds(), float64(after.CPU-before.CPU) / n, float64(after.Allocations-before.Allocations) / n}
}

// http compares each contender with bare net/http in the same round. A second
// bare server shows the noise.
func (b *bench) http() {
	type contender struct {
		name                     string
		server                   *server
		last                     slice
		rate, cpu, extra, actual samples
	}
	var all []*contender
	for _, subject := range append([]string{"bare", "lastcall"}, peers...) {
		c := &contender{name: subject, server: b.serve(subject, nil)}
		defer c.server.kill()
		c.server.slice() // warms it up
		all = append(all, c)
	}
	for round := range 5 * *rounds {
		for _, c := range rotated(all, round) {
			c.last = c.server.slice()
		}
		bare := all[0].last
		for _, c := range all {
			c.actual.add(c.last.perSecond)
			c.rate.add(c.last.perSecond / bare.perSecond)
			c.cpu.add(bare.cpuEach / c.last.cpuEach)
			c.extra.add(c.last.allocationsEach - bare.allocationsEach)
		}
	}
	header("Against bare net/http", "Requests/s", "Ratio", "Ratio by CPU time", "More allocations")
	for _, c := range all[1:] {
		row(c.name, c.actual.format(0), c.rate.format(2), c.cpu.format(2), c.extra.format(1))
	}
}
