package front

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync"
	"time"
)

// transports speak to one process in the caller's own version of HTTP.
type transports struct{ one, two *http.Transport }

func newTransports() transports {
	one := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Second, ExpectContinueTimeout: time.Minute}
	two := &http.Transport{DisableCompression: true, Protocols: new(http.Protocols), IdleConnTimeout: time.Second}
	two.Protocols.SetUnencryptedHTTP2(true)
	return transports{one, two}
}

var quiet = log.New(io.Discard, "", 0)

func (f *Front) serveHTTP() {
	f.http = &http.Server{Handler: http.HandlerFunc(f.pass), Protocols: new(http.Protocols), ErrorLog: quiet, DisableGeneralOptionsHandler: true}
	f.http.Protocols.SetHTTP1(true)
	f.http.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = f.http.Serve(sorted{f}) }() // it ends when the front is closed
}

// sorted is a listener of the connections that bring plain HTTP.
type sorted struct{ front *Front }

func (s sorted) Addr() net.Addr { return s.front.listener.Addr() }
func (s sorted) Close() error   { return nil }

func (s sorted) Accept() (net.Conn, error) {
	select {
	case conn := <-s.front.plain:
		return conn, nil
	case <-s.front.closed:
		return nil, net.ErrClosed
	}
}

// pass changes as little as it can, so that the service sees what it would without a front.
func (f *Front) pass(w http.ResponseWriter, r *http.Request) {
	to := f.choose()
	if to == nil {
		http.Error(w, "scaffold dev: the service is not running; see its terminal", http.StatusServiceUnavailable)
		return
	}
	sent := sync.OnceFunc(to.sending.Done)
	defer sent()
	transport := to.one
	if r.ProtoMajor == 2 {
		transport = to.two
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 has it anyway
	defer r.Body.Close()
	w.Header()["Content-Type"] = nil // or net/http would guess one
	proxy := httputil.ReverseProxy{
		Transport: transport, ErrorLog: quiet, FlushInterval: 10 * time.Millisecond,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", to.addr, p.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values := p.In.Header[name]; values != nil {
					p.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(*http.Response) error { sent(); return nil },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "scaffold dev: the service did not answer: "+err.Error(), http.StatusBadGateway)
		},
	}
	// The header is buffered when it counts as written. Soon after that it has arrived, even if its body is slow.
	trace := &httptrace.ClientTrace{WroteHeaders: func() { time.AfterFunc(100*time.Millisecond, sent) }}
	proxy.ServeHTTP(w, r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}
