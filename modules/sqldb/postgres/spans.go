package postgres

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"

	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// spans traces through pgx's own hook. A wrapper around the driver would hide
// its connection from sql.Conn.Raw, which is how apps reach COPY and LISTEN.
type spans struct{ tracer tracing.Tracer }

type endKey struct{}

func (s spans) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if !s.tracer.Within(ctx) {
		return ctx
	}
	ctx, end := s.tracer.Start(ctx, tracing.Span{
		Name: tracing.Operation(data.SQL), Kind: tracing.Client,
		Attributes: []slog.Attr{slog.String("db.system.name", "postgresql"), slog.String("db.query.text", tracing.Statement(data.SQL, "'"))},
	})
	return context.WithValue(ctx, endKey{}, end)
}

func (spans) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if end, ok := ctx.Value(endKey{}).(func(error)); ok {
		end(data.Err)
	}
}
