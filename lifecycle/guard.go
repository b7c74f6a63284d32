package lifecycle

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// guarded runs a user's function in a new goroutine and gives its result to
// done, even if it panics or calls runtime.Goexit.
func (c *Container) guarded(step string, f func() error, done func(error)) {
	go func() {
		err := errors.New("its goroutine exited")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
				stack := string(debug.Stack())
				shielded(func() { c.Logger().Error("panic", "step", step, "panic", p, "stack", stack) })
			}
			done(err)
		}()
		if result := f(); result != nil {
			err = fmt.Errorf("%w", result) // calls its Error method, which is the user's code too
		} else {
			err = nil
		}
	}()
}

// shielded runs a call of the app's logger, whose own panic cannot be logged.
func shielded(log func()) {
	defer func() { _ = recover() }()
	log()
}

// An answer is the result of a hook's function that should return at once, and
// might not: Work may want a lock that a stuck OnStop holds.
type answer[T any] struct {
	field string
	done  chan struct{}
	value T
	err   error
}

// ask calls f, which is the named field of the step's hook.
func ask[T any](c *Container, s *step, field string, f func() T) *answer[T] {
	a := &answer[T]{field: field, done: make(chan struct{})}
	c.guarded(s.Name, func() error {
		a.value = f()
		return nil
	}, func(err error) {
		a.err = err
		close(a.done)
	})
	return a
}

// within waits for the answer, for at most patience.
func (a *answer[T]) within(patience time.Duration) (value T, err error) {
	select {
	case <-a.done:
	case <-time.After(patience):
	}
	select {
	case <-a.done:
	default:
		return value, fmt.Errorf("its %s did not return", a.field)
	}
	if a.err != nil {
		return value, fmt.Errorf("its %s: %w", a.field, a.err)
	}
	return a.value, nil
}
