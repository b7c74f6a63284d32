package redis_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// A fault deals with one request in the place of the network, and returns
// what the client reads next.
type fault func(server net.Conn, request []byte) (reply io.Reader)

// lostReply lets the server answer, and then ends the connection.
func lostReply(server net.Conn, request []byte) io.Reader {
	deliver(server, request)
	return bytes.NewReader(nil)
}

// lateReply lets the server answer, and has the client's read time out.
func lateReply(server net.Conn, request []byte) io.Reader {
	deliver(server, request)
	return expired{server}
}

type expired struct{ net.Conn }

func (e expired) Read(p []byte) (int, error) {
	_ = e.SetReadDeadline(time.Unix(1, 0))
	return e.Conn.Read(p)
}

// deliver returns once the server has run the whole request, which the answer to a PING behind it shows.
func deliver(server net.Conn, request []byte) {
	_ = server.SetDeadline(time.Now().Add(time.Minute))
	_, err := server.Write(append(bytes.Clone(request), "*1\r\n$4\r\nping\r\n"...))
	var read []byte
	for chunk, n := make([]byte, 4096), 0; err == nil && !bytes.HasSuffix(read, []byte("+PONG\r\n")); {
		n, err = server.Read(chunk)
		read = append(read, chunk[:n]...)
	}
}

// answers gives each command of a request the answer, and sends none to the server.
func answers(answer string) fault {
	return func(server net.Conn, request []byte) io.Reader {
		commands := 1 + bytes.Count(request, []byte("\r\n*"))
		return io.MultiReader(bytes.NewReader(bytes.Repeat([]byte(answer+"\r\n"), commands)), server)
	}
}

// answersFirst gives the answer to the first command of a request, and lets the server run the rest.
func answersFirst(answer string) fault {
	return func(server net.Conn, request []byte) io.Reader {
		_, _ = server.Write(request[bytes.Index(request, []byte("\r\n*"))+2:])
		return io.MultiReader(bytes.NewReader([]byte(answer+"\r\n")), server)
	}
}

// A network is a client's connections, with faults for the requests that hold a word.
type network struct {
	plan atomic.Pointer[plan]
	sent atomic.Int64 // requests that held the word
}

type plan struct {
	word   string
	faults []fault // for the first requests, in turn
}

func (n *network) spoil(word string, faults ...fault) {
	n.sent.Store(0)
	n.plan.Store(&plan{word, faults})
}

func (n *network) option() fx.Option {
	return config.Adjust("redis", func(o *goredis.UniversalOptions) {
		o.Dialer = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, kind, addr)
			if err != nil {
				return nil, err
			}
			return &faultyConn{conn, n, conn}, nil
		}
	})
}

type faultyConn struct {
	net.Conn
	network *network
	reply   io.Reader
}

func (c *faultyConn) Read(p []byte) (int, error) { return c.reply.Read(p) }

func (c *faultyConn) Write(p []byte) (int, error) {
	plan := c.network.plan.Load()
	if plan == nil || !bytes.Contains(p, []byte(plan.word)) {
		return c.Conn.Write(p)
	}
	turn := int(c.network.sent.Add(1)) - 1
	if turn >= len(plan.faults) {
		return c.Conn.Write(p)
	}
	c.reply = plan.faults[turn](c.Conn, p)
	return len(p), nil
}

func startFaulty(t *testing.T, opts ...fx.Option) (goredis.UniversalClient, *network) {
	t.Helper()
	n := &network{}
	_, client := start(t, fx.Options(opts...), n.option())
	return client, n
}
