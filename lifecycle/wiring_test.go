package lifecycle_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/tier"
)

const fallbackLine = `level=ERROR msg="cannot read dependencies`

// A layer is an independent store that takes a second to stop, so that one
// which did not wait for it would be seen to begin too early.
func layer(c *lifecycle.Container, j *journal, name string) {
	c.Append(lifecycle.Hook{Name: name, Stage: lifecycle.Store, Independent: true, OnStop: func(context.Context) error {
		j.add(name)
		time.Sleep(time.Second)
		j.add(name)
		return nil
	}})
}

type (
	disk    struct{}
	catalog struct{}
	memo    struct{}
	front   struct{}
)

// stopLayers runs an app in which each layer takes the one before: by name, in a group, and plainly.
func stopLayers(t *testing.T) (order, logs string) {
	var j journal
	var out bytes.Buffer
	a := start(t, fx.Replace(slog.New(slog.NewTextHandler(&out, nil))),
		fx.Module("layers", fx.Provide(
			fx.Annotate(func(c *lifecycle.Container) disk { layer(c, &j, "disk"); return disk{} }, fx.ResultTags(`name:"d"`)),
			fx.Annotate(func(disk, *lifecycle.Container) catalog { return catalog{} }, fx.ParamTags(`name:"d"`)),
			fx.Annotate(func(c *lifecycle.Container, _ catalog) memo { layer(c, &j, "cache"); return memo{} }, fx.ResultTags(`group:"c"`)),
			fx.Annotate(func(_ []memo, c *lifecycle.Container) front { layer(c, &j, "front"); return front{} }, fx.ParamTags(`group:"c"`)),
		)),
		fx.Invoke(func(front) {}))
	_, err := a.stop()
	expect(t, "error", err, nil)
	return j.String(), out.String()
}

const layersInTurn = "front front cache cache disk disk"

func TestAFieldThatFxHasRenamedIsLoggedAndTheStopStaysSafe(t *testing.T) {
	fields := map[string]bool{}
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		lifecycle.RenameFields(t, func(name string) string {
			fields[name] = true
			return name
		})
		order, logs := stopLayers(t)
		expect(t, "order", order, layersInTurn)
		expect(t, "fell back with nothing renamed", strings.Contains(logs, fallbackLine), false)
	})
	expect(t, "fields were read", len(fields) > 20, true)

	changes := map[string]map[string]string{ // by what the log should say
		"were read as":          {"name": "group", "group": "name"}, // Both are strings, so only the known app shows it.
		"is a slice, not a map": {"decorators": "nodes"},
	}
	for field := range maps.Keys(fields) {
		changes["has no field "+field+`"`] = map[string]string{field: "renamed"}
	}
	for _, cause := range slices.Sorted(maps.Keys(changes)) {
		onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
			lifecycle.RenameFields(t, func(name string) string { return cmp.Or(changes[cause][name], name) })
			order, logs := stopLayers(t)
			expect(t, cause+": order", order, layersInTurn)
			if !strings.Contains(logs, fallbackLine) || !strings.Contains(logs, cause) {
				t.Errorf("the log lacks the fallback, or %q:\n%s", cause, logs)
			}
		})
	}
}

func TestInTheFallbackNoComponentStopsAfterWhatItsConstructorTook(t *testing.T) {
	tier.Slow(t)
	lifecycle.RenameFields(t, func(string) string { return "renamed" })
	TestNoComponentStopsAfterWhatItsConstructorTook(t)
}

func TestTheFallbackShowsAnOrderThatTheStagesRuleOut(t *testing.T) {
	lifecycle.RenameFields(t, func(string) string { return "renamed" })
	// The plain hook may have taken the pool, and the store the plain hook; but a pool stops before a store.
	plan := planOf(t, hooks(lifecycle.Hook{Name: "pool", Stage: lifecycle.Worker}),
		fx.Invoke(func(lc fx.Lifecycle) { lc.Append(fx.Hook{}) }),
		hooks(lifecycle.Hook{Name: "db", Stage: lifecycle.Store}))
	expect(t, "pool before db", precedes(plan, "pool", "db"), true)
	if len(plan.Dropped) != 1 || plan.Dropped[0].From != "db" {
		t.Errorf("dropped %+v, want the edge from db to the plain hook", plan.Dropped)
	}
}

func TestAnIndependentStepKeepsItsPlaceAroundADecoratorsStep(t *testing.T) {
	onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
		var j journal
		a := start(t,
			fx.Provide(func(c *lifecycle.Container) disk { layer(c, &j, "disk"); return disk{} }),
			fx.Decorate(func(c *lifecycle.Container, d disk) disk { layer(c, &j, "cache"); return d }),
			fx.Provide(func(c *lifecycle.Container, _ disk) front { layer(c, &j, "front"); return front{} }),
			fx.Invoke(func(front) {}))
		_, err := a.stop()
		expect(t, "error", err, nil)
		expect(t, "order", j.String(), layersInTurn)
	})
}

func TestTheAnnotationOfAnInvokeIsNotTakenForAConstructors(t *testing.T) {
	var j journal
	a := start(t,
		fx.Provide(func(c *lifecycle.Container) disk { c.Append(j.hook("disk", lifecycle.Worker)); return disk{} }),
		fx.Invoke(fx.Annotate(func(disk) {}, fx.OnStop(j.notes("-user")))),
		fx.Provide(fx.Annotate(func() catalog { return catalog{} }, fx.OnStop(func() {}))),
		fx.Invoke(func(catalog) {}))
	_, err := a.stop()
	expect(t, "error", err, nil)
	expect(t, "order", j.String(), "+disk -user -disk")
}
