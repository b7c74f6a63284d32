package telemetry

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/XSAM/otelsql"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/stats"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/tracing"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// The instrumentation libraries make spans only. The admin module has the metrics, with their labels bounded.
var noMetrics = noop.NewMeterProvider()

func (t *tracer) httpOptions(name func(*http.Request) string) []otelhttp.Option {
	return []otelhttp.Option{
		otelhttp.WithTracerProvider(t.provider), otelhttp.WithPropagators(t.propagator), otelhttp.WithMeterProvider(noMetrics),
		otelhttp.WithSpanNameFormatter(func(_ string, r *http.Request) string { return name(r) }),
	}
}

func (t *tracer) Handler(next http.Handler, want func(*http.Request) bool) http.Handler {
	routed := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next.ServeHTTP(w, r); r.Pattern != "" {
			trace.SpanFromContext(r.Context()).SetAttributes(attribute.String("http.route", r.Pattern))
		}
	})
	traced := otelhttp.NewHandler(routed, "", t.httpOptions(func(r *http.Request) string {
		return strings.TrimSpace(metric.Method(r.Method) + " " + r.Pattern)
	})...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !t.Idle() && want(r) {
			// otelhttp wraps the body. On net/http's own request, that would hide an "Expect: 100-continue" from it.
			own := *r
			defer func() { r.MultipartForm = own.MultipartForm }()
			traced.ServeHTTP(w, &own)
			return
		}
		if slices.ContainsFunc(*t.headers.Load(), func(h string) bool { return r.Header[h] != nil }) {
			*r = *r.WithContext(t.propagator.Extract(r.Context(), propagation.HeaderCarrier(r.Header))) // in place, for net/http to delete its uploads
		}
		next.ServeHTTP(w, r)
	})
}

func (t *tracer) Transport(next http.RoundTripper) http.RoundTripper {
	return otelhttp.NewTransport(withoutQuery{next}, t.httpOptions(func(r *http.Request) string { return metric.Method(r.Method) + " " + r.URL.Host })...)
}

// withoutQuery takes a URL's query, which may hold a token, out of the span that otelhttp has begun.
type withoutQuery struct{ next http.RoundTripper }

func (w withoutQuery) RoundTrip(r *http.Request) (*http.Response, error) {
	if span := trace.SpanFromContext(r.Context()); r.URL.RawQuery != "" && span.IsRecording() {
		span.SetAttributes(attribute.String("url.full", (&url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host, Path: r.URL.Path}).String()))
	}
	return w.next.RoundTrip(r)
}

func (t *tracer) grpcOptions() []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithTracerProvider(t.provider), otelgrpc.WithPropagators(t.propagator), otelgrpc.WithMeterProvider(noMetrics),
		otelgrpc.WithFilter(func(info *stats.RPCTagInfo) bool { return !wire.IsStandard(info.FullMethodName) }),
	}
}

func (t *tracer) GRPCServer() any { return otelgrpc.NewServerHandler(t.grpcOptions()...) }
func (t *tracer) GRPCClient() any { return otelgrpc.NewClientHandler(t.grpcOptions()...) }

func (t *tracer) OpenDB(c driver.Connector, system string) *sql.DB {
	return otelsql.OpenDB(c, otelsql.WithTracerProvider(t.provider), otelsql.WithMeterProvider(noMetrics),
		otelsql.WithAttributes(attribute.String("db.system.name", system)),
		otelsql.WithSpanNameFormatter(func(_ context.Context, method otelsql.Method, query string) string {
			if query == "" {
				return string(method)
			}
			return tracing.Operation(query)
		}),
		otelsql.WithAttributesGetter(func(_ context.Context, _ otelsql.Method, query string, _ []driver.NamedValue) []attribute.KeyValue {
			if query == "" {
				return nil
			}
			return []attribute.KeyValue{attribute.String("db.query.text", tracing.Statement(query, `'"`))}
		}),
		otelsql.WithSpanOptions(otelsql.SpanOptions{
			DisableErrSkip: true, DisableQuery: true, OmitConnResetSession: true, OmitConnPrepare: true, OmitRows: true,
			// A relay's polls and a job's claims belong to no trace.
			SpanFilter: func(ctx context.Context, _ otelsql.Method, _ string, _ []driver.NamedValue) bool {
				return t.Within(ctx)
			},
		}))
}
