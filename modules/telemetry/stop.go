package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/lastcall/lastcall/lifecycle"
)

// traceStop makes a trace of the report, with a span for each step.
func (t *tracer) traceStop(r lifecycle.Report) {
	ctx, stop := t.spans.Start(context.Background(), "stop", trace.WithTimestamp(r.Began),
		trace.WithAttributes(attribute.String("lastcall.cause", r.Cause), attribute.Bool("lastcall.clean", r.Clean())))
	for _, s := range r.Steps {
		began := r.Began.Add(s.Start)
		_, span := t.spans.Start(ctx, "stop "+s.Name, trace.WithTimestamp(began), trace.WithAttributes(
			attribute.String("lastcall.stage", string(s.Stage)), attribute.String("lastcall.outcome", string(s.Outcome)),
			attribute.Int64("lastcall.finished", s.Finished), attribute.Int64("lastcall.failed", s.Failed), attribute.Int64("lastcall.abandoned", s.Abandoned)))
		if s.Outcome != lifecycle.OK {
			span.SetStatus(codes.Error, valid(s.Error))
		}
		span.End(trace.WithTimestamp(began.Add(s.Duration)))
	}
	if !r.Clean() {
		stop.SetStatus(codes.Error, valid(r.Error))
	}
	stop.End()
}
