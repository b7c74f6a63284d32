package add

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// adopts reports whether the app gets the lifecycle now.
func (j *job) adopts() bool {
	return slices.Contains(j.modules, catalog.All.Named("lifecycle").Plain())
}

// checkEffect refuses an edit that would break the app, or only seem to make its stop safe.
// For one that is merely early, it returns a line that says so.
func (j *job) checkEffect() (idle string, _ error) {
	refuse := func(format string, args ...any) (string, error) {
		return "", fmt.Errorf("the app at %s %s. Nothing was changed", j.app.Place(), fmt.Sprintf(format, args...))
	}
	if place := j.app.DecoratesLifecycle(); place != "" && j.adopts() {
		return refuse("decorates fx.Lifecycle at %s, as lifecycle.Module() has to, and fx allows one decorator there; move yours into an fx.Module", place)
	}
	if i := slices.IndexFunc(j.hooks, func(h edit.Hook) bool { return h.Blocks }); i >= 0 && j.app.Limit("Start").Unlimited {
		return refuse("never finishes its start, because the hook at %s %s and waits for it; call that in a goroutine", j.hooks[i].Place, j.hooks[i].Evidence)
	}
	strays := j.app.Strays()
	gainsSteps := j.piece != nil || slices.ContainsFunc(catalog.All, func(m *catalog.Module) bool {
		return m.Stage != "" && (j.app.Uses(library.Path(m.Package)) || slices.ContainsFunc(j.modules, func(added catalog.Instance) bool { return added.Module == m }))
	})
	switch hasSteps := len(j.hooks) > 0 || gainsSteps; {
	case j.app.Idle() != "" && (hasSteps || len(strays) > 0):
		return refuse("%s, so Lastcall could stop nothing in it. Run its servers from hooks, and call its Run", j.app.Idle())
	case j.app.Idle() != "":
		return fmt.Sprintf("It %s, and has no hooks. Lastcall does nothing until it has some, and its Run is called.\n", j.app.Idle()), nil
	case !hasSteps && len(strays) > 0:
		return refuse("has no hooks, and runs %s outside any, at %s, where no stop can drain it. Start that from an OnStart hook, and end it in OnStop", strays[0].Evidence, strays[0].Place)
	case !hasSteps:
		return "Its source shows no hooks, so a stop has nothing to wait for or close.\n", nil
	}
	return "", nil
}

// adopt fits the stop to the limits that the app and its deployment have already. With fresh, the
// settings' section is the one just written, and what need not be set there is left to the app.
func (j *job) adopt(ctx context.Context, fresh bool) error {
	main := j.app.Main()
	name := generate.NameOf(j.app.Module() + strings.TrimSuffix("/"+cmp.Or(main, "."), "/."))
	j.deployment = deploy.Read(ctx, deploy.Service{Dir: j.set.Dir, Names: deploy.Names(name, j.set.Dir), Main: main})
	values, deadline := j.limits()
	err := j.edit(j.beside(settings.File), func(text string) (_ string, err error) {
		for _, key := range []string{"shutdown.timeout", "shutdown.wait.min", "shutdown.wait.quiet", "shutdown.wait.max"} {
			if _, set := values[key]; fresh && !set && !j.gainsRegistry() {
				text = settings.Comment(text, key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if (fresh || settings.Get(text, key) == "") && err == nil {
				text, err = settings.Set(text, key, short(values[key]))
			}
		}
		return text, err
	})
	if j.gainsRegistry() {
		deadline = max(deadline, callerkind.Auto.Timeout.Duration())
	}
	j.raiseComposeGrace(deadline)
	return err
}

// short writes whole seconds as people do: 90s, not 1m30s.
func short(d time.Duration) string {
	if d%time.Second == 0 && d < time.Hour {
		return fmt.Sprintf("%.0fs", d.Seconds())
	}
	return strings.Replace(d.String(), "h0m0s", "h", 1)
}

// limits returns the settings that keep the app's limits where the library cannot see them, and the deadline that results.
func (j *job) limits() (values map[string]time.Duration, deadline time.Duration) {
	say := func(format string, args ...any) { j.notes = append(j.notes, fmt.Sprintf(format, args...)) }
	values, start, stop, usual := map[string]time.Duration{}, j.app.Limit("Start"), j.app.Limit("Stop"), callerkind.Push
	for _, own := range []struct {
		key string
		edit.Limit
	}{{"startup.timeout", start}, {"shutdown.timeout", stop}} {
		switch {
		case own.Value > 0 && (own.Overruled || own.InContext && own.key == "shutdown.timeout"):
			values[own.key] = own.Value
			say("%s is %s, as at %s. Change the two together.", own.key, short(own.Value), own.Place)
		case own.Overruled:
			say("The limit at %s comes before lifecycle.Module(), which replaces it, and is no constant. Set %s to the same time.", own.Place, own.key)
		case own.Place != "" && !own.Unlimited:
			say("The app keeps its own limit, at %s, in the place of %s.", own.Place, own.key)
		}
	}
	if start.Unlimited {
		values["startup.timeout"] = 24 * time.Hour
		say("The start has no limit at %s, so startup.timeout is its highest.", start.Place)
	}
	deadline = cmp.Or(stop.Value, usual.Timeout.Duration())
	room, place := j.room()
	if own := stop.Place != "" && !stop.Unlimited; !own && room > time.Second && (room < deadline || stop.Unlimited && room-time.Second > deadline) {
		deadline = room - time.Second
		values["shutdown.timeout"] = deadline
		say("shutdown.timeout is %s, to fit the %s that %s leaves the stop.", short(deadline), short(room), place)
	} else if stop.Unlimited {
		say("The stop has no limit at %s. It now has shutdown.timeout, %s; raise that if it needs longer.", stop.Place, short(deadline))
	}
	// The wait keeps to its usual share of the time, so that the drain has the rest.
	if left := min(deadline, cmp.Or(room, deadline)); left < usual.Timeout.Duration() && (values["shutdown.timeout"] > 0 || left < deadline) {
		values["shutdown.wait.max"] = (left * time.Duration(usual.Max) / time.Duration(usual.Timeout)).Truncate(100 * time.Millisecond)
		values["shutdown.wait.min"] = min(usual.Min.Duration(), values["shutdown.wait.max"])
	}
	return values, deadline
}

// room returns the least time between the signal and the kill in the app's manifests, or 0 if there are none.
func (j *job) room() (least time.Duration, place string) {
	for _, t := range j.deployment.Targets {
		if left := max(t.Grace-t.PreStop, time.Second); t.Platform == deploy.Kubernetes && !t.Unsure && t.GracePlace != "" && (least == 0 || left < least) {
			least, place = left, t.GracePlace
		}
	}
	return least, place
}

// raiseComposeGrace keeps Docker's default of 10 s from killing the app as its wait ends.
func (j *job) raiseComposeGrace(deadline time.Duration) {
	grace := short((deadline + 5*time.Second).Round(time.Second))
	for _, t := range j.deployment.Targets {
		if t.Platform != deploy.Compose || t.Unsure || t.Grace >= deadline {
			continue
		}
		file, _, _ := strings.Cut(t.GracePlace, ":")
		if j.edit(file, func(text string) (string, error) {
			return settings.Set(text, "services."+t.Name+".stop_grace_period", grace)
		}) != nil {
			j.notes = append(j.notes, fmt.Sprintf("%s: compose kills %s after %s, so give it this line: stop_grace_period: %s", t.GracePlace, t.Name, t.Grace, grace))
		}
	}
}

// mendImages lets the app's Dockerfiles build it still, and gives the images its settings.
func (j *job) mendImages(rt library.Runtime, goVersion string) error {
	needs := deploy.Needs{Go: goVersion, Settings: j.beside(settings.File)}
	if dir, err := filepath.Rel(j.set.Dir, rt.Dir); err == nil && filepath.IsLocal(dir) {
		needs.Library = filepath.ToSlash(dir)
	} else if rt.Dir != "" && len(j.deployment.Images) > 0 {
		j.notes = append(j.notes, `The library is outside the module, where an image's build may not see it. Run "GOWORK=off go mod vendor" before that.`)
	}
	for _, image := range j.deployment.Builders {
		advice, err := image.Mend(j.set, needs)
		if err != nil {
			return err
		}
		j.notes = append(j.notes, advice...)
	}
	return nil
}
