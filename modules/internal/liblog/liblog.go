// Package liblog sends what client libraries print to the app's logger, in a program that links the logging module.
//
// The libraries' loggers are global variables that are not safe to set while they are used. So they are set
// while the program is initialised, which also lets a main function that sets one of them have its way.
package liblog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

var (
	enabled bool
	waiting []func()
	app     atomic.Pointer[slog.Logger]
)

// Register is for an init function. install sets a library's logger, and runs if the logging module is linked.
func Register(install func()) {
	if enabled {
		install()
	} else {
		waiting = append(waiting, install)
	}
}

// Enable is for the init function of the logging module.
func Enable() {
	enabled = true
	for _, install := range waiting {
		install()
	}
}

// Use sets the app's logger. nil is slog's default.
func Use(logger *slog.Logger) { app.Store(logger) }

// Logger returns the app's logger.
func Logger() *slog.Logger { return cmp.Or(app.Load(), slog.Default()) }

// A Printer logs for one library at one level.
type Printer struct {
	Library string
	Level   slog.Level
}

// Print is as in package log.
func (p Printer) Print(v ...any) {
	p.Log(context.Background(), func() string { return fmt.Sprint(v...) })
}

// Println is as in package log.
func (p Printer) Println(v ...any) {
	p.Log(context.Background(), func() string { return fmt.Sprintln(v...) })
}

// Printf is as in package log.
func (p Printer) Printf(format string, v ...any) {
	p.Log(context.Background(), func() string { return fmt.Sprintf(format, v...) })
}

// Log calls text only if the level is on.
func (p Printer) Log(ctx context.Context, text func() string) {
	if logger := Logger(); logger.Enabled(ctx, p.Level) {
		logger.Log(ctx, p.Level, strings.TrimSpace(text()), "library", p.Library)
	}
}

// Write takes one line.
func (p Printer) Write(line []byte) (int, error) {
	p.Log(context.Background(), func() string { return string(line) })
	return len(line), nil
}
