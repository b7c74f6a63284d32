// Package tracing is what modules ask of the telemetry module, so that they need not link OpenTelemetry.
package tracing

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"log/slog"
	"net/http"
)

// A Tracer is idle while nothing takes its spans. It then only passes on the trace that a caller has begun.
type Tracer interface {
	// Handler traces the requests that want is true of. It names each span by the request's Pattern, once next has returned.
	Handler(next http.Handler, want func(*http.Request) bool) http.Handler
	Transport(next http.RoundTripper) http.RoundTripper
	// GRPCServer and GRPCClient return a stats.Handler of grpc-go.
	GRPCServer() any
	GRPCClient() any
	// OpenDB is sql.OpenDB, with a span for each statement that belongs to a trace.
	OpenDB(c driver.Connector, system string) *sql.DB

	// Start begins a span, and returns the function that ends it.
	Start(ctx context.Context, span Span) (context.Context, func(error))
	// Idle reports whether spans are being dropped, and Within whether ctx has one that is not.
	Idle() bool
	Within(ctx context.Context) bool
	// Inject returns the headers that carry ctx's trace, and Extract continues from them.
	Inject(ctx context.Context) map[string]string
	Extract(ctx context.Context, headers map[string]string) context.Context
	// Carries reports whether a header, in lower case, is one of those.
	Carries(header string) bool
}

// A Span describes one piece of work, in the words of OpenTelemetry's conventions.
type Span struct {
	Name       string
	Kind       Kind
	Attributes []slog.Attr // of strings and whole numbers
}

// A Kind is one of OpenTelemetry's, by its number there.
type Kind int

// The kinds that modules start themselves.
const (
	Internal Kind = 1
	Client   Kind = 3
	Producer Kind = 4
	Consumer Kind = 5
)

// Run does work within a span, which also ends if the work panics.
func Run(ctx context.Context, t Tracer, span Span, work func(context.Context) error) (err error) {
	ctx, end := t.Start(ctx, span)
	err = errPanic
	defer func() { end(err) }()
	return work(ctx)
}

var errPanic = errors.New("panic")

// IDs returns those of ctx's span, or "". The telemetry package replaces it, in an init function.
var IDs = func(context.Context) (trace, span string) { return "", "" }

// WithIDs returns a handler that adds trace_id and span_id to the records that are logged with a context.
func WithIDs(next slog.Handler) slog.Handler { return withIDs{next: next} }

// withIDs keeps the ids at the top of a record, where collectors look for them, whatever groups are opened.
type withIDs struct {
	next slog.Handler
	// Once a group is open, top is the handler from before it, and replay does again what has been done since.
	top    slog.Handler
	replay func(slog.Handler) slog.Handler
}

func (h withIDs) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h withIDs) Handle(ctx context.Context, r slog.Record) error {
	trace, span := IDs(ctx)
	if trace == "" {
		return h.next.Handle(ctx, r)
	}
	ids := []slog.Attr{slog.String("trace_id", trace), slog.String("span_id", span)}
	if h.top != nil {
		return h.replay(h.top.WithAttrs(ids)).Handle(ctx, r)
	}
	r = r.Clone()
	r.AddAttrs(ids...)
	return h.next.Handle(ctx, r)
}

func (h withIDs) WithAttrs(attrs []slog.Attr) slog.Handler {
	if h.top == nil {
		return withIDs{next: h.next.WithAttrs(attrs)}
	}
	return h.then(func(next slog.Handler) slog.Handler { return next.WithAttrs(attrs) })
}

func (h withIDs) WithGroup(name string) slog.Handler {
	if h.top == nil {
		h.top, h.replay = h.next, func(top slog.Handler) slog.Handler { return top }
	}
	return h.then(func(next slog.Handler) slog.Handler { return next.WithGroup(name) })
}

func (h withIDs) then(step func(slog.Handler) slog.Handler) slog.Handler {
	return withIDs{step(h.next), h.top, func(top slog.Handler) slog.Handler { return step(h.replay(top)) }}
}
