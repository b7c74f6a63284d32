package nacos_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/nacos"
)

func Example() {
	stack, err := devstack.Start(devstack.Nacos)
	if err != nil {
		log.Print(err)
		return
	}
	defer stack.Close()

	app := fx.New(
		lifecycle.Module(),
		httpserver.Module(),
		nacos.Module(),
		config.Set("nacos.service", "orders"),
		config.Adjust("nacos", func(in *model.Instance) { in.Metadata["version"] = "1.4.2" }),

		stack.Option(),
		config.Set("shutdown.wait.min", "0s"),
		config.Set("shutdown.wait.max", "0s"),
		fx.NopLogger,
	)
	fmt.Println("start:", app.Start(context.Background()))
	fmt.Println("stop:", app.Stop(context.Background()))
	// Output:
	// start: <nil>
	// stop: <nil>
}
