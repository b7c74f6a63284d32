package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/lastcall/lastcall/modules/internal/tracing"
)

func init() {
	tracing.IDs = func(ctx context.Context) (string, string) {
		if span := trace.SpanContextFromContext(ctx); span.IsValid() {
			return span.TraceID().String(), span.SpanID().String()
		}
		return "", ""
	}
}

// unset is OpenTelemetry's placeholder, which hands on to the first global provider that is set. It is nil if one was set before this.
var unset = func() trace.TracerProvider {
	if p := otel.GetTracerProvider(); reflect.TypeOf(p).String() == "*global.tracerProvider" {
		return p
	}
	return nil
}()

func globalIsUnset() bool { return otel.GetTracerProvider() == unset }

// A tracer is what the other modules get.
type tracer struct {
	own        bool // the provider is the app's, from fx
	provider   trace.TracerProvider
	propagator propagation.TextMapPropagator
	spans      trace.Tracer
	headers    atomic.Pointer[[]string] // that carry a trace, in net/http's spelling
}

func newTracer(provider trace.TracerProvider, propagator propagation.TextMapPropagator) *tracer {
	t := &tracer{own: provider != nil, provider: provider, propagator: propagator}
	if provider == nil {
		t.provider = otel.GetTracerProvider()
	}
	if propagator == nil {
		t.propagator = globalPropagator{}
	}
	t.spans = t.provider.Tracer(reflect.TypeFor[tracer]().PkgPath())
	t.learnHeaders()
	return t
}

// globalPropagator is whichever is the global one at the moment.
type globalPropagator struct{}

func (globalPropagator) Inject(ctx context.Context, to propagation.TextMapCarrier) {
	otel.GetTextMapPropagator().Inject(ctx, to)
}

func (globalPropagator) Extract(ctx context.Context, from propagation.TextMapCarrier) context.Context {
	return otel.GetTextMapPropagator().Extract(ctx, from)
}

func (globalPropagator) Fields() []string { return otel.GetTextMapPropagator().Fields() }

func (t *tracer) learnHeaders() {
	var headers []string
	for _, field := range t.propagator.Fields() {
		headers = append(headers, http.CanonicalHeaderKey(field))
	}
	if slices.ContainsFunc(headers, func(h string) bool { return strings.Contains(h, "B3") }) { // it reads both forms, and lists the one that it writes
		headers = append(headers, "B3", "X-B3-Traceid", "X-B3-Spanid", "X-B3-Sampled", "X-B3-Flags")
	}
	t.headers.Store(&headers)
}

func (t *tracer) Carries(header string) bool {
	return slices.ContainsFunc(*t.headers.Load(), func(h string) bool { return strings.EqualFold(h, header) })
}

func (t *tracer) Idle() bool { return !t.own && globalIsUnset() }

func (t *tracer) Within(ctx context.Context) bool {
	return !t.Idle() && trace.SpanContextFromContext(ctx).IsSampled()
}

func (t *tracer) Start(ctx context.Context, s tracing.Span) (context.Context, func(error)) {
	attributes := make([]attribute.KeyValue, len(s.Attributes))
	for i, a := range s.Attributes {
		if a.Value.Kind() == slog.KindInt64 {
			attributes[i] = attribute.Int64(a.Key, a.Value.Int64())
		} else {
			attributes[i] = attribute.String(a.Key, a.Value.String())
		}
	}
	ctx, span := t.spans.Start(ctx, s.Name, trace.WithSpanKind(trace.SpanKind(s.Kind)), trace.WithAttributes(attributes...))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, valid(err.Error()))
		}
		span.End()
	}
}

func (t *tracer) Inject(ctx context.Context) map[string]string {
	headers := propagation.MapCarrier{}
	t.propagator.Inject(ctx, headers)
	return headers
}

func (t *tracer) Extract(ctx context.Context, headers map[string]string) context.Context {
	return t.propagator.Extract(ctx, propagation.MapCarrier(headers))
}
