package logging

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/liblog"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// slog's default logger belongs to the process, and so do these.
var (
	level  slog.LevelVar
	asJSON atomic.Bool
)

// A handler writes in the format that holds at the moment, so that a logger can be kept from before the settings were read.
type handler struct{ text, json slog.Handler }

func (h handler) Enabled(_ context.Context, l slog.Level) bool { return l >= level.Level() }

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if asJSON.Load() {
		return h.json.Handle(ctx, r)
	}
	return h.text.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.text.WithAttrs(attrs), h.json.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.text.WithGroup(name), h.json.WithGroup(name)}
}

func isOurs() bool {
	_, ours := liblog.Logger().Handler().(handler)
	return ours
}

// unfiltered takes the lines of package log, whatever the level: one may be the last words of log.Fatal.
type unfiltered struct{ to slog.Handler }

func (u unfiltered) Write(line []byte) (int, error) {
	return len(line), u.to.Handle(context.Background(), slog.NewRecord(time.Now(), slog.LevelInfo, strings.TrimSuffix(string(line), "\n"), 0))
}

// install replaces Go's own default, and no other. It reads what it can of the settings,
// so that a mistake elsewhere in them is logged in the right format.
func install() {
	liblog.Use(nil)
	if fmt.Sprintf("%T", slog.Default().Handler()) == "*slog.defaultHandler" && log.Writer() == os.Stderr {
		h := handler{tracing.WithIDs(slog.NewTextHandler(os.Stderr, nil)), tracing.WithIDs(slog.NewJSONHandler(os.Stderr, nil))}
		slog.SetDefault(slog.New(h))
		log.SetOutput(unfiltered{h})
	}
	early := defaults
	if src, err := config.Load("."); err != nil || src.Decode(section, &early) != nil {
		early = Config{Level: defaults.Level, Format: os.Getenv(config.Variable("log.format"))}
	}
	early.apply()
}
