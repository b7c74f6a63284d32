package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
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

func (s *server) slice(callers callers) slice {
	before, began := s.usage(), time.Now()
	var requests atomic.Int64
	var sending sync.WaitGroup
	for _, c := range callers {
		sending.Go(func() {
			for buffer := make([]byte, 4096); time.Since(began) < 60*time.Millisecond; requests.Add(1) {
				exchange(c, buffer)
			}
		})
	}
	sending.Wait()
	took, after, n := time.Since(began), s.usage(), float64(requests.Load())
	return slice{n / took.Seconds(), float64(after.CPU-before.CPU) / n, float64(after.Allocations-before.Allocations) / n}
}

type contender struct {
	name                               string
	start                              func() (_ *server, metricsAddr string)
	server                             *server
	callers                            callers
	last                               slice
	rate, cpu, extra, actual, resident samples
}

// http compares each contender with bare net/http. A second bare server shows the noise.
func (b *bench) http() {
	var all []*contender
	for _, subject := range append([]string{"bare", "lastcall"}, peers...) {
		all = append(all, b.plain(subject))
	}
	b.compare(all)
}

func (b *bench) plain(subject string) *contender {
	return &contender{name: subject, start: func() (*server, string) { return b.serve(subject, nil), "" }}
}

// compare holds the others against the first.
func (b *bench) compare(all []*contender) {
	for range *rounds {
		b.httpRound(all)
	}
	header("Against bare net/http", "Requests/s", "Ratio", "Its median, at 95%", "Ratio by CPU time", "More allocations", "Resident MB")
	for _, c := range all[1:] {
		row(c.name, c.actual.format(0), c.rate.format(3), c.rate.formatConfidence(3), c.cpu.format(2), c.extra.format(1), c.resident.format(1))
	}
}

// httpRound has processes of its own, so that one's luck does not last the run.
// Its slices are short, since a shared machine's speed drifts within a second.
func (b *bench) httpRound(all []*contender) {
	for _, c := range all {
		var metrics string
		c.server, metrics = c.start()
		defer c.server.kill()
		c.callers = c.server.dial(32)
		defer c.callers.close()
		for range 3 { // to warm it up
			c.server.slice(c.callers)
		}
		if metrics != "" {
			checkCounted(metrics)
		}
		defer func() { c.resident.add(c.server.residentMB()) }()
	}
	for range 40 {
		for _, i := range rand.Perm(len(all)) { // so that none always follows the same one
			all[i].last = all[i].server.slice(all[i].callers)
		}
		bare := all[0].last
		for _, c := range all {
			c.actual.add(c.last.perSecond)
			c.rate.add(c.last.perSecond / bare.perSecond)
			c.cpu.add(bare.cpuEach / c.last.cpuEach)
			c.extra.add(c.last.allocationsEach - bare.allocationsEach)
		}
	}
}
