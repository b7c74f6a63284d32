package main

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"go.uber.org/fx"

	"example.com/roster"
	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
	"github.com/lastcall/lastcall/modules/client"
)

func TestTheClientFollowsTheRoster(t *testing.T) {
	t.Setenv("ROSTER", t.TempDir())
	replica := func(name string) *lifecycletest.App {
		return lifecycletest.Start(t, options(), servers(t), roster.Module("orders"), fx.Invoke(func(mux *http.ServeMux) {
			mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
		}))
	}
	first := replica("first")
	var orders *http.Client
	lifecycletest.Start(t, options(), servers(t), roster.Module("caller"), client.Module("orders"), config.Set("client.orders.registry", "roster"),
		fx.Populate(fx.Annotate(&orders, fx.ParamTags(`name:"orders"`))))
	await := func(want string) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			resp, err := orders.Get("http://orders/")
			if err != nil {
				t.Fatal(err)
			}
			got, _ := io.ReadAll(resp.Body)
			if resp.Body.Close(); string(got) == want {
				return
			}
		}
		t.Fatalf("no call reached the %s replica", want)
	}
	await("first")
	replica("second")
	await("second")
	if steps := first.Stop().Steps; steps[0].Name != "roster" || steps[0].Outcome != lifecycle.OK {
		t.Errorf("the stop did not begin with the roster: %+v", steps)
	}
	await("second")
}
