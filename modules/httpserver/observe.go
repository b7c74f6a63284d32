package httpserver

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// observed puts traces and metrics around the app's handler, if the app has their modules.
func observed(p params, routes *routes, next http.Handler, probePaths []string) http.Handler {
	if p.Watchers.Metrics == nil && p.Watchers.Tracer == nil {
		return next
	}
	o := &observer{next: next, routes: routes, step: p.step, timer: func(time.Duration, metric.Values) {}}
	if p.Watchers.Metrics != nil {
		o.timer = p.Watchers.Metrics.Timer("http_server_request_duration_seconds", "How long HTTP requests take to serve.",
			"step", "http_request_method", "http_route", "http_response_status_code", "error_type")
	}
	if p.Watchers.Tracer == nil {
		return o
	}
	return p.Watchers.Tracer.Handler(o, func(r *http.Request) bool { return !wire.IsProbe(probePaths, r.URL.Path, r.UserAgent()) })
}

type observer struct {
	next   http.Handler
	routes *routes
	step   string
	timer  metric.Timer
}

func (o *observer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	began := c.began // which saves a look at the clock
	if r.ProtoMajor != 1 {
		began = time.Since(c.accepted)
	}
	method, path, returned := metric.Method(r.Method), r.URL.Path, false
	rec := &recorder{ResponseWriter: w}
	defer func() {
		route, failure := o.routes.of(r, path), ""
		switch {
		case !returned && r.Context().Err() != nil: // a proxy aborts like this when its caller has hung up
		case !returned:
			failure = "panic"
		case rec.status == 0:
			rec.status = http.StatusOK
		case rec.status >= http.StatusInternalServerError:
			failure = metric.Status(rec.status)
		}
		r.Pattern = route // which names the span
		o.timer(time.Since(c.accepted)-began, metric.Values{o.step, method, route, metric.Status(rec.status), failure})
	}()
	if r.ProtoMajor == 1 {
		o.next.ServeHTTP(recorder1{rec}, r)
	} else {
		o.next.ServeHTTP(recorder2{rec}, r)
	}
	returned = true
}

// A recorder notes the status. With recorder1 or recorder2 it has the methods of net/http's own writer,
// in one allocation; a general wrapper such as httpsnoop takes several for each request.
type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) note(status int) {
	if r.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		r.status = status
	}
}

func (r *recorder) WriteHeader(status int) {
	r.ResponseWriter.WriteHeader(status)
	r.note(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.note(http.StatusOK)
	return r.ResponseWriter.Write(p)
}

func (r *recorder) WriteString(s string) (int, error) {
	r.note(http.StatusOK)
	return io.WriteString(r.ResponseWriter, s)
}

func (r *recorder) FlushError() error {
	r.note(http.StatusOK)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *recorder) Flush() { _ = r.FlushError() }

// CloseNotify is deprecated, but gin streams with it.
func (r *recorder) CloseNotify() <-chan bool {
	return r.ResponseWriter.(interface{ CloseNotify() <-chan bool }).CloseNotify()
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

type recorder1 struct{ *recorder }

func (r recorder1) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.note(http.StatusSwitchingProtocols)
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

// ReadFrom lets a file be sent by the kernel.
func (r recorder1) ReadFrom(src io.Reader) (int64, error) {
	n, err := io.Copy(r.ResponseWriter, src)
	if n > 0 {
		r.note(http.StatusOK)
	}
	return n, err
}

type recorder2 struct{ *recorder }

func (r recorder2) Push(target string, opts *http.PushOptions) error {
	return r.ResponseWriter.(http.Pusher).Push(target, opts)
}
