package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// limits are the times for the start and the stop. An app's own limit, from fx's options
// or from the context that it gives Start or Stop, takes the place of our default.
// Against a setting, the shorter one holds.
type limits struct {
	config  Config // in force
	startup StartupConfig
	// settings is config before the app's fx.StopTimeout was applied.
	settings Config
	// These say which of the settings were given.
	timeoutSet, minSet, maxSet, startupSet bool
}

// readLimits takes nil for an app that cannot be asked. Its limits then hold by its contexts.
func readLimits(source *config.Source, app *fx.App) (limits, error) {
	l := limits{config: defaultConfig(), startup: defaultStartup()}
	var given struct {
		Timeout *time.Duration
		Wait    struct{ Min, Max *time.Duration }
	}
	var startup struct{ Timeout *time.Duration }
	if err := errors.Join(source.Decode("shutdown", &l.config), source.Decode("startup", &l.startup)); err != nil {
		return l, err
	}
	if err := l.config.Validate(); err != nil { // when only the plan is wanted, Decode lets a bad value pass
		return l, fmt.Errorf("settings shutdown: %w", err)
	}
	if err := errors.Join(source.Decode("shutdown", &given), source.Decode("startup", &startup)); err != nil {
		return l, err
	}
	usual := defaultConfig() // config.Adjust shows only as a difference
	l.timeoutSet = given.Timeout != nil || l.config.Timeout != usual.Timeout
	l.minSet = given.Wait.Min != nil || l.config.Wait.Min != usual.Wait.Min
	l.maxSet = given.Wait.Max != nil || l.config.Wait.Max != usual.Wait.Max
	l.startupSet = startup.Timeout != nil || l.startup != defaultStartup()

	l.settings = l.config
	if app != nil && isOwn(app.StopTimeout()) && (!l.timeoutSet || app.StopTimeout() < l.config.Timeout) {
		l.config.Timeout, l.config.Wait = app.StopTimeout(), l.waitWithin(app.StopTimeout())
	}
	return l, nil
}

// isOwn tells an app's limit from the one that Module gives fx, of which a moment may have passed.
func isOwn(limit time.Duration) bool { return limit > 0 && limit < maxTimeout-time.Minute }

// waitWithin returns the wait for a stop under the app's own limit. Unless it is
// set, it takes no greater share than by default, so that the drain keeps the rest.
func (l *limits) waitWithin(limit time.Duration) WaitConfig {
	w, usual := l.settings.Wait, defaultConfig()
	if !l.maxSet {
		w.Max = min(w.Max, time.Duration(float64(limit)*float64(usual.Wait.Max)/float64(usual.Timeout)).Round(10*time.Millisecond))
	}
	if !l.minSet {
		w.Min = min(w.Min, w.Max)
	}
	w.Max = max(w.Max, w.Min)
	return w
}

// timeoutFrom names what has taken the place of shutdown.timeout, or is "".
func (l *limits) timeoutFrom() string {
	if l.config.Timeout == l.settings.Timeout {
		return ""
	}
	return "fx.StopTimeout"
}

// inAppsOwnTest reports whether a test that was written for plain fx is stopping the app. It has no
// callers to wait for, and would take shutdown.wait.max each time.
func (c *Container) inAppsOwnTest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ours := func(s *step) bool { return s.Stage == Registry || s.Stage == Server && !s.plain }
	return testing.Testing() && c.signal == "" && !c.minSet && !c.maxSet && !slices.ContainsFunc(c.plan.Load().steps, ours)
}
