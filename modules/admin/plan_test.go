package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"go.uber.org/fx"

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
