package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

func newTransport(cfg Config) *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: cfg.ConnectTimeout}).DialContext,
		TLSHandshakeTimeout:   cfg.ConnectTimeout,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   100,
		IdleConnTimeout:       50 * time.Second, // below Tomcat's 60 s, so that this side closes first
		ExpectContinueTimeout: time.Second,
	}
}

// RoundTrip counts a call as pending until its body is read or closed.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.admit(req); err != nil {
		closeBody(req)
		return nil, err
	}
	ctx, cancel := context.WithCancel(req.Context())
	spare := context.AfterFunc(c.forced, cancel)
	done := sync.OnceFunc(func() {
		spare()
		cancel()
		c.calls.Leave()
	})
	resp, err := c.send(ctx, req)
	if err != nil {
		done()
		return nil, err
	}
	resp.Request = req
	if socket, upgraded := resp.Body.(io.Writer); upgraded {
		resp.Body = upgradedBody{body{resp.Body, done}, socket}
	} else if resp.Body == http.NoBody {
		done()
	} else {
		resp.Body = body{resp.Body, done}
	}
	return resp, nil
}

func (c *client) admit(req *http.Request) error {
	switch {
	case !strings.EqualFold(req.URL.Host, c.name):
		return fmt.Errorf("%s calls only URLs that begin with http://%s/", c.key, c.name)
	case req.URL.Scheme != "http" && !c.secure():
		return fmt.Errorf("%s cannot call a URL with the scheme %q; for TLS, set %[1]s.tls.enabled", c.key, req.URL.Scheme)
	case !c.calls.Enter():
		return c.refuse(ErrClosed)
	}
	return nil
}

func (c *client) secure() bool { return c.cfg.TLS != config.TLS{} }

func (c *client) send(ctx context.Context, req *http.Request) (*http.Response, error) {
	content := &content{request: req}
	defer content.release()
	for tried := []*instance(nil); ; {
		in := c.roster.pick(tried, func(*instance) bool { return true })
		if in == nil {
			return nil, c.refuse(ErrNoInstance)
		}
		tried = append(tried, in)
		resp, connected, err := c.attempt(ctx, req, in, content)

		var safe bool
		if err != nil {
			safe = !connected || idempotent(req)
		} else if resp.StatusCode == http.StatusServiceUnavailable {
			safe = resp.Header.Get(wire.SafeToResend) == "true" || idempotent(req)
		}
		if err != nil && !connected && ctx.Err() == nil || err == nil && resp.Header.Get(wire.Closing) == "true" {
			in.avoid()
		}
		if !safe || !content.repeatable() || !c.again(ctx, tried) {
			return resp, err
		}
		if err == nil {
			resp.Body.Close()
		}
	}
}

// attempt reports whether the request got a connection, without which it cannot have run.
func (c *client) attempt(ctx context.Context, req *http.Request, in *instance, content *content) (*http.Response, bool, error) {
	connected := new(atomic.Bool)
	out := req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // it asks again only if that is safe; see replaceHTTP2
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	out.Host, out.URL.Host, out.Trailer = cmp.Or(req.Host, req.URL.Host), in.Addr, req.Trailer
	out.Header.Set(wire.FailsOver, in.Addr)
	if c.secure() {
		out.URL.Scheme = "https"
	}
	var err error
	if out.Body, err = content.open(connected); err != nil {
		return nil, false, err
	}
	resp, err := c.transport.RoundTrip(out)
	if err != nil {
		err = fmt.Errorf("at %s: %w", in.Addr, err)
	}
	return resp, connected.Load(), err
}

// idempotent follows RFC 9110, and net/http for the header.
func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return req.Header["Idempotency-Key"] != nil || req.Header["X-Idempotency-Key"] != nil
}
