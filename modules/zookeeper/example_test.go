package zookeeper_test

import (
	"fmt"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/zookeeper"
)

func Example() {
	var c *lifecycle.Container
	fx.New(fx.NopLogger, fx.Populate(&c),
		lifecycle.Module(),
		httpserver.Module(),
		zookeeper.Module(),
		config.Set("zookeeper.service", "orders"),
	)
	plan, _ := c.Plan()
	for _, step := range plan.Steps {
		fmt.Println(step.Name)
	}
	// Output:
	// zookeeper
	// wait
	// http
}
