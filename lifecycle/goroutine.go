package lifecycle

import (
	"context"
	"errors"
	"fmt"
)

// Go adds a step that runs a goroutine from the start until its turn to stop.
// Then [Stopping](ctx) is closed, and run should finish what it is doing and
// return. ctx is cancelled only if the step is forced.
//
// If run fails or panics earlier, the service stops gracefully with exit
// status 1. If it returns nil, the service goes on.
func (c *Container) Go(name string, stage Stage, run func(ctx context.Context) error) {
	turn, done := make(chan struct{}), make(chan struct{})
	ctx, cancel := context.WithCancel(WithStopping(context.Background(), turn))
	var result error
	finish := func(err error) {
		result = err
		select {
		case <-turn:
		default:
			if err != nil {
				c.Fail(fmt.Errorf("%s: %w", name, err))
			}
		}
		close(done)
	}
	added := c.recorder.record(&step{Hook: Hook{
		Name:  name,
		Stage: stage,
		OnStart: func(context.Context) error {
			c.guarded(name, func() error { return run(ctx) }, finish)
			return nil
		},
		OnStop: func(context.Context) error {
			defer cancel()
			close(turn)
			if <-done; ctx.Err() != nil {
				return errors.Join(errors.New("it did not return when lifecycle.Stopping(ctx) was closed"), result)
			}
			return result
		},
		Force: cancel,
	}})
	if !added {
		c.tooLate(name)
	}
}
