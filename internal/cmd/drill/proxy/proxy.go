// Package proxy stands between replicas and one backend, and fails in the backend's place.
package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/sys/process"
)

// A Mode is how the backend seems to be.
type Mode string

// The modes.
const (
	Well   Mode = ""
	Cut    Mode = "cut"    // connections end, and new ones end at once
	Freeze Mode = "freeze" // nothing moves either way, not even a hang-up
	Slow   Mode = "slow"   // each answer comes late
)

const delay = 200 * time.Millisecond

// A Proxy listens on loopback. It is safe for concurrent use.
type Proxy struct {
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	mode    Mode
	changed chan struct{}      // closed by the next Set
	links   context.Context    // of the connections since the last cut,
	cut     context.CancelFunc // which this ends
	fronts  map[string]string  // by target
}

// New returns one that forwards nothing yet.
func New() *Proxy {
	p := &Proxy{changed: make(chan struct{}), fronts: map[string]string{}}
	p.life, p.end = context.WithCancel(context.Background())
	p.links, p.cut = context.WithCancel(p.life)
	return p
}

// Close ends its listeners and connections.
func (p *Proxy) Close() {
	p.end()
	p.running.Wait()
}

// Set takes effect on open connections too.
func (p *Proxy) Set(mode Mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == Cut {
		p.links, p.cut = context.WithCancel(p.life)
	}
	if mode == Cut {
		p.cut()
	}
	close(p.changed)
	p.mode, p.changed = mode, make(chan struct{})
}

func (p *Proxy) state() (Mode, <-chan struct{}, context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mode, p.changed, p.links
}

// A reader returns the next bytes to pass on. They are valid until its next call.
type reader func(*bufio.Reader) ([]byte, error)

// A protocol returns the readers for one connection.
type protocol func() (requests, answers reader)

func opaque() (requests, answers reader) {
	read := func(r *bufio.Reader) ([]byte, error) {
		if _, err := r.Peek(1); err != nil {
			return nil, err
		}
		data, _ := r.Peek(r.Buffered())
		_, err := r.Discard(len(data))
		return data, err
	}
	return read, read
}

// Forward returns an address that leads to target. Each offset is that of a further port that clients work out from the first.
func (p *Proxy) Forward(target string, offsets ...int) (string, error) {
	return p.front(target, opaque, offsets)
}

func (p *Proxy) front(target string, speaks protocol, offsets []int) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, _, err := net.SplitHostPort(target); err != nil {
		return "", err
	}
	for tries := 0; p.fronts[target] == ""; tries++ {
		listeners, err := listen(offsets)
		if err != nil && tries == 100 {
			return "", fmt.Errorf("listen for %s: %w", target, err)
		}
		for offset, l := range listeners {
			context.AfterFunc(p.life, func() { l.Close() })
			p.running.Go(func() { p.accept(l, shifted(target, offset), speaks) })
			p.fronts[target] = listeners[0].Addr().String()
		}
	}
	return p.fronts[target], nil
}

// listen returns all the listeners, by offset, or none.
func listen(offsets []int) (map[int]net.Listener, error) {
	first, err := process.ListenLow()
	if err != nil {
		return nil, err
	}
	all := map[int]net.Listener{0: first}
	for _, offset := range offsets {
		next, err := net.Listen("tcp", shifted(first.Addr().String(), offset))
		if err != nil {
			for _, l := range all {
				err = errors.Join(err, l.Close())
			}
			return nil, err
		}
		all[offset] = next
	}
	return all, nil
}

func shifted(addr string, offset int) string {
	host, text, _ := net.SplitHostPort(addr)
	port, _ := strconv.Atoi(text) // then nothing can be dialled
	return net.JoinHostPort(host, strconv.Itoa(port+offset))
}

func (p *Proxy) accept(l net.Listener, target string, speaks protocol) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.link(client, target, speaks) })
	}
}

func (p *Proxy) link(client net.Conn, target string, speaks protocol) {
	defer client.Close()
	_, _, links := p.state()
	ctx, end := context.WithCancel(links)
	defer end()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	requests, answers := speaks()
	p.running.Go(func() {
		defer end()
		p.pump(ctx, server, client, requests, 0)
	})
	p.pump(ctx, client, server, answers, delay)
}

func (p *Proxy) pump(ctx context.Context, to, from net.Conn, read reader, late time.Duration) {
	for in := bufio.NewReaderSize(from, 64<<10); ; {
		data, err := read(in)
		if p.hold(ctx, late); err != nil || ctx.Err() != nil {
			return
		}
		if _, err := to.Write(data); err != nil {
			p.hold(ctx, 0)
			return
		}
	}
}

// hold lasts as long as the mode keeps bytes back.
func (p *Proxy) hold(ctx context.Context, late time.Duration) {
	for {
		mode, changed, _ := p.state()
		var over <-chan time.Time
		if mode == Slow {
			over = time.After(late)
		} else if mode != Freeze {
			return
		}
		select {
		case <-changed:
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}
