package graph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// readSource notes what only the app's source shows. It refuses to run a program whose app is never started.
func (s *session) readSource(ctx context.Context, found *app.App) error {
	apps, err := found.Source(ctx)
	if err != nil {
		return err
	}
	if len(apps) > 0 && !slices.ContainsFunc(apps, func(a *edit.App) bool { return a.Idle() != edit.NeverStarted }) {
		return fmt.Errorf("the fx app at %s %s, so it has no stop to plan, and %s was not run. Serve from OnStart hooks, and call the app's Run",
			apps[0].Place(), edit.NeverStarted, found.Name)
	}
	if len(apps) != 1 { // only a run could tell which of them is meant
		return nil
	}
	say := func(note bool, place, fix, format string, args ...any) {
		file, line, _ := strings.Cut(place, ":")
		s.remarks = append(s.remarks, check.Remark{Note: note, Place: s.fromHome(file) + ":" + line, Fix: fix, Text: fmt.Sprintf(format, args...)})
	}
	if idle := apps[0].Idle(); idle != "" {
		say(false, apps[0].Place(), "Call its Run, or its Stop after Wait.", "The app %s.", idle)
	}
	for method, key := range map[string]string{"Start": "startup.timeout", "Stop": "shutdown.timeout"} {
		if limit := apps[0].Limit(method); limit.Overruled && settings.Get(s.service.Settings, key) == "" {
			say(false, limit.Place, fmt.Sprintf("Put lifecycle.Module() first, or set %s.", key), "fx.%sTimeout comes before lifecycle.Module(), which replaces it.", method)
		}
	}
	slices.SortFunc(s.remarks, func(a, b check.Remark) int { return strings.Compare(a.Text, b.Text) })
	for _, h := range apps[0].Hooks() {
		if h.Settled() {
			say(true, h.Place, `"scaffold add lifecycle" gives it that.`, "%s %s, but lacks the %s stage.", h.Name, h.Evidence, h.Stage)
		}
		if h.Endless && h.Doubt == "" {
			say(true, h.Place, "Call its Shutdown in OnStop.", "%s never shuts its server down, so the exit cuts off requests in flight.", h.Name)
		}
	}
	for _, stray := range apps[0].Strays() {
		say(true, stray.Place, "Unless it is only for debugging, run it from a hook, and end it in that hook's OnStop.", "No hook is seen to run %s, so a stop may not drain it.", stray.Evidence)
	}
	return nil
}
