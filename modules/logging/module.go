// Package logging gives a service one log, as text or JSON and with trace ids, for its
// own code, Lastcall, fx and the client libraries. Log with [slog.InfoContext] and the like.
//
// An app that provides a [*slog.Logger], or calls [slog.SetDefault], keeps its logger, and the others log to that.
package logging

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/action"
	"github.com/lastcall/lastcall/modules/internal/liblog"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

func init() { liblog.Enable() }

const section = "log"

// Config is the "log" section of the settings. Both keys follow a change in Nacos.
type Config struct {
	// Level is debug, info, warn or error.
	Level string `yaml:"level"`
	// Format is text or json.
	Format string `yaml:"format"`
}

var defaults = Config{Level: "info", Format: "text"}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	if !strings.EqualFold(c.Format, "text") && !strings.EqualFold(c.Format, "json") {
		return fmt.Errorf("format is %q; want text or json", c.Format)
	}
	_, err := parseLevel(c.Level)
	return err
}

func parseLevel(text string) (l slog.Level, _ error) {
	if l.UnmarshalText([]byte(strings.Replace(strings.ToLower(text), "warning", "warn", 1))) != nil {
		return l, fmt.Errorf("level is %q; want debug, info, warn or error", text)
	}
	return l, nil
}

// apply takes settings that are valid.
func (c Config) apply() {
	l, _ := parseLevel(c.Level)
	level.Set(l)
	asJSON.Store(strings.EqualFold(c.Format, "json"))
}

// Module sets up slog's default logger, and is the app's fx.WithLogger. Pass it to fx.New
// before the other modules. Its section is "log", and it has no step.
func Module() fx.Option {
	return fx.Options(
		fx.WithLogger(newEvents),
		fx.Module("logging",
			fx.Invoke(useOwn), // first, since it does not need settings that may be wrong
			need.Lifecycle("logging"),
			fx.Invoke(follow),
			action.Provide(levelAction, ""),
		),
	)
}

// Level returns log.level as it is at any moment, for the HandlerOptions of a logger of the app's own.
func Level() slog.Leveler {
	followed.Store(true)
	return &level
}

var followed atomic.Bool

// WithTraceIDs adds trace_id and span_id to the records of a logger of the app's own.
func WithTraceIDs(h slog.Handler) slog.Handler { return tracing.WithIDs(h) }

type ownParams struct {
	fx.In
	Logger *slog.Logger `optional:"true"`
}

func useOwn(p ownParams) { liblog.Use(p.Logger) }

func follow(src *config.Source) error {
	live, err := config.NewLive(src, section, defaults)
	if err != nil {
		return err
	}
	live.Get().apply()
	live.OnChange(Config.apply)
	if now := live.Get(); !isOurs() && (now.Format != defaults.Format || now.Level != defaults.Level && !followed.Load()) {
		liblog.Logger().Warn("the app has a logger of its own, which log.format does not change, nor log.level unless it uses logging.Level()")
	}
	return nil
}

func levelAction(*config.Source) action.Action {
	return action.Action{Path: "/log/level/{name}", Run: func(_ context.Context, name string) (string, error) {
		l, err := parseLevel(name)
		if err != nil {
			return "", action.Invalid{Err: err}
		}
		if !isOurs() && !followed.Load() {
			return "", action.Invalid{Err: errOwnLogger}
		}
		level.Set(l)
		liblog.Logger().Warn("the log level was changed by hand", "to", l)
		return "the level is " + l.String(), nil
	}}
}

var errOwnLogger = errors.New("the app has a logger of its own; give its handler the level logging.Level()")
