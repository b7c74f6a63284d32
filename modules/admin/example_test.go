package admin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
)

func Example() {
	var c *lifecycle.Container
	app := fx.New(fx.NopLogger, lifecycle.Module(), admin.Module(), config.Set("admin.addr", "127.0.0.1:0"), fx.Populate(&c))
	if err := app.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	resp, err := http.Get("http://" + c.Addr("admin").String() + "/readyz")
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	if err := app.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: 200 OK
}

func ExampleChecks() {
	var warm atomic.Bool
	check := fx.Invoke(func(checks *admin.Checks) error {
		return checks.Add("prices", func(context.Context) error {
			if !warm.Load() {
				return errors.New("the price list has not been loaded")
			}
			return nil
		})
	})
	fmt.Println(fx.New(fx.NopLogger, lifecycle.Module(), admin.Module(), check).Err())
	// Output: <nil>
}
