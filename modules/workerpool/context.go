package workerpool

import (
	"context"

	"github.com/lastcall/lastcall/modules/internal/pace"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// poolKey finds the pool whose stop waits for the task that a context belongs to.
type poolKey struct{}

func poolOf(ctx context.Context) *Pool {
	p, _ := ctx.Value(poolKey{}).(*Pool)
	return p
}

// A taskContext ends with the pool's context, and has the submitter's values.
type taskContext struct {
	context.Context
	values context.Context
}

func (c *taskContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.values.Value(key)
}

func (p *Pool) contextFor(submitter context.Context) context.Context {
	if lap, timed := submitter.(*pace.Lap); timed {
		submitter = lap.Context
	}
	switch c := submitter.(type) {
	case *taskContext: // a task that submits its successor must not build a chain
		submitter = c.values
	default:
		if submitter == context.Background() || submitter == p.ctx {
			return p.ctx
		}
	}
	return &taskContext{p.ctx, submitter}
}

// traced gives a task a span, which begins when it leaves the queue.
func (p *Pool) traced(task func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return tracing.Run(ctx, p.tracer, tracing.Span{Name: p.step, Kind: tracing.Internal}, task)
	}
}
