package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func getJSON(c *lifecycle.Container, path string, into any) error {
	resp, err := http.Get("http://" + c.Addr("admin").String() + path)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(into)
}

func TestThePlanAndTheProgressOfAStopAreServed(t *testing.T) {
	var progress struct {
		State string
		Steps []struct {
			Name, Stop string
			Queued     int
		}
	}
	app := apptest.Start(t, admin.Module(), fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "feed", Stage: lifecycle.Consumer})
		c.Append(lifecycle.Hook{
			Name: "pool", Stage: lifecycle.Worker,
			Work:   func() lifecycle.Work { return lifecycle.Work{Queued: 2} },
			OnStop: func(context.Context) error { return getJSON(c, "/progress", &progress) },
		})
	}))

	var served lifecycle.Plan
	err := getJSON(app.Container, "/plan", &served)
	if want, _ := app.Container.Plan(); err != nil || !reflect.DeepEqual(served.Steps, want.Steps) || !reflect.DeepEqual(served.Edges, want.Edges) {
		t.Errorf("got %+v, %v; want %+v", served, err, want)
	}
	if _, err := app.Halt(); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(progress), "{stopping [{feed ok 0} {pool stopping 2} {admin pending 0}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProgressSaysWhoTheWaitIsFor(t *testing.T) {
	var arrived func(lifecycle.Caller)
	app := apptest.Start(t, admin.Module(), config.Set("shutdown.wait.max", "15s"), fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "nacos", Stage: lifecycle.Registry})
		c.Append(lifecycle.Hook{Name: "web", Stage: lifecycle.Server})
		arrived = c.WatchCallers("web")
	}))
	arrived(lifecycle.Caller{Addr: netip.MustParseAddr("127.0.0.7"), Client: "Java/17"})
	ctx, hurry := context.WithCancel(t.Context())
	defer hurry()
	go func() { _ = app.Stop(ctx) }() // it is cut short
	var progress struct {
		Callers []struct{ Addr, Client, State string }
	}
	apptest.Eventually(t, "the wait", func() bool { return getJSON(app.Container, "/progress", &progress) != nil || progress.Callers != nil })
	if got, want := fmt.Sprint(progress), "{[{127.0.0.7 Java/17 seldom}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
