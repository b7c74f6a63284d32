package lifecycle

import (
	"context"
	"os"
	"reflect"
	"runtime"
	"sync"
	"time"

	"go.uber.org/fx/fxevent"
)

// An eventLog sends the events that fx would have sent for plain hooks.
type eventLog struct {
	mu     sync.Mutex
	logger fxevent.Logger
}

// logTo sets the app's logger. It is nil if the app has fx's default.
func (l *eventLog) logTo(logger fxevent.Logger) {
	if logger == nil {
		logger = &fxevent.ConsoleLogger{W: os.Stderr}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger = logger
}

// mute keeps an abandoned hook from logging to a test that has ended.
func (l *eventLog) mute() { l.logTo(fxevent.NopLogger) }

func (l *eventLog) log(e fxevent.Event) {
	l.mu.Lock()
	logger := l.logger
	l.mu.Unlock()
	logger.LogEvent(e)
}

type hookFunc = func(context.Context) error

func (l *eventLog) loggedStart(s *step, f hookFunc) hookFunc {
	if f == nil {
		return nil
	}
	return func(ctx context.Context) error {
		function, caller, began := functionName(f), s.caller(), time.Now()
		l.log(&fxevent.OnStartExecuting{FunctionName: function, CallerName: caller})
		err := f(ctx)
		l.log(&fxevent.OnStartExecuted{FunctionName: function, CallerName: caller, Runtime: time.Since(began), Err: err})
		return err
	}
}

func (l *eventLog) loggedStop(s *step, f hookFunc) hookFunc {
	if f == nil {
		return nil
	}
	return func(ctx context.Context) error {
		function, caller, began := functionName(f), s.caller(), time.Now()
		l.log(&fxevent.OnStopExecuting{FunctionName: function, CallerName: caller})
		err := f(ctx)
		l.log(&fxevent.OnStopExecuted{FunctionName: function, CallerName: caller, Runtime: time.Since(began), Err: err})
		return err
	}
}

func functionName(f hookFunc) string {
	return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() + "()"
}
