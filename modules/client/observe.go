package client

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/rpcwatch"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// observe returns the client's transport, within whatever the app has for metrics and traces. A metric
// counts a call once, however many attempts it takes.
func (c *client) observe(w watchers.In) (transport http.RoundTripper) {
	transport = c
	if w.Metrics != nil {
		transport = timed{c, w.Metrics.Timer("http_client_request_duration_seconds", "How long HTTP calls take, until the answer's headers.",
			"server_address", "http_request_method", "http_response_status_code", "error_type")}
		calls := timedCalls{c.name, rpcwatch.Timer(w.Metrics, "client")}
		c.watching = append(c.watching, grpc.WithChainUnaryInterceptor(calls.unary), grpc.WithChainStreamInterceptor(calls.stream))
	}
	if w.Tracer != nil {
		transport = w.Tracer.Transport(transport)
		c.watching = append(c.watching, grpc.WithStatsHandler(w.Tracer.GRPCClient().(stats.Handler)))
	}
	return transport
}

type timed struct {
	client *client
	timer  metric.Timer
}

func (t timed) RoundTrip(req *http.Request) (*http.Response, error) {
	began := time.Now()
	resp, err := t.client.RoundTrip(req)
	var status, failure string
	switch {
	case err == nil && resp.StatusCode < http.StatusBadRequest:
		status = metric.Status(resp.StatusCode)
	case err == nil:
		status, failure = metric.Status(resp.StatusCode), metric.Status(resp.StatusCode)
	case errors.Is(err, ErrNoInstance):
		failure = "no_instance"
	case errors.Is(req.Context().Err(), context.DeadlineExceeded):
		failure = "timeout"
	case req.Context().Err() != nil:
		failure = "cancelled"
	default:
		failure = metric.Other
	}
	t.timer(time.Since(began), metric.Values{t.client.name, metric.Method(req.Method), status, failure})
	return resp, err
}

type timedCalls struct {
	server string
	record rpcwatch.Record
}

func (t timedCalls) unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	began := time.Now()
	err := invoke(ctx, method, req, reply, cc, opts...)
	t.record(t.server, method, began, err)
	return err
}

func (t timedCalls) stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	var once sync.Once
	began := time.Now()
	finish := func(err error) { once.Do(func() { t.record(t.server, method, began, err) }) }
	stream, err := open(ctx, desc, cc, method, append(slices.Clip(opts), grpc.OnFinish(finish))...)
	if err != nil {
		finish(err)
	}
	return stream, err
}
