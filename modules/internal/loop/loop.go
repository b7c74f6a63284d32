// Package loop runs the loops that keep a registration or a watch alive.
package loop

import (
	"context"
	"math/rand/v2"
	"time"
)

// Retry calls try until it succeeds, and reports false if ctx ended first. Its
// pauses have jitter, so that a fleet does not rush a registry that has come back.
func Retry(ctx context.Context, try func() error, failed func(error)) bool {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
		err := try()
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			failed(err)
		}
	}
}

// Background runs f until stop is called, which waits for it. f's context has
// the values of ctx, and outlives it.
func Background(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		f(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
