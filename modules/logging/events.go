package logging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"

	"go.uber.org/dig"
	"go.uber.org/fx/fxevent"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/liblog"
)

// events logs what fx does at the debug level. fx tells of one failure in up to four
// events, each with the way through its wiring before the cause. This tells it once.
type events struct {
	failed string // the constructor or the invoked function; written while the app is built
}

// newEvents takes nothing, and cannot fail: fx would fall back on its own logger.
func newEvents() fxevent.Logger {
	install()
	return new(events)
}

func (l *events) LogEvent(event fxevent.Event) {
	if logger := liblog.Logger(); logger.Enabled(context.Background(), slog.LevelDebug) {
		quiet := &fxevent.SlogLogger{Logger: logger}
		quiet.UseLogLevel(slog.LevelDebug)
		quiet.UseErrorLevel(slog.LevelDebug)
		quiet.LogEvent(event)
	}
	switch e := event.(type) {
	case *fxevent.Run:
		l.note(e.Name, e.Err)
	case *fxevent.Invoked:
		l.note(e.FunctionName, e.Err)
	case *fxevent.Started:
		l.explain(e.Err)
	}
}

// note leaves out Lastcall's own functions, whose errors name the setting to change.
func (l *events) note(function string, err error) {
	inLibrary := strings.Contains(function, library) && !strings.Contains(function, "_test.")
	if err != nil && !inLibrary && !strings.HasPrefix(function, "fx.Annotate") && !strings.HasPrefix(function, "reflect.") {
		l.failed = cmp.Or(l.failed, function)
	}
}

var library = strings.TrimSuffix(reflect.TypeFor[Config]().PkgPath(), "modules/logging")

func (l *events) explain(err error) {
	var told interface{ Logged() bool }
	if err == nil || errors.As(err, &told) && told.Logged() {
		return
	}
	cause := dig.RootCause(err).Error()
	if os.Getenv(config.Variable("plan")) != "" { // scaffold graph reads it
		fmt.Fprintln(os.Stderr, cause)
		return
	}
	attrs := []any{"phase", "start"}
	if l.failed != "" {
		attrs = append(attrs, "in", l.failed)
	}
	liblog.Logger().Error(strings.ReplaceAll(cause, "\n", "; "), attrs...)
}
