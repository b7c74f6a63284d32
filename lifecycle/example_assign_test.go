package lifecycle_test

import (
	"fmt"
	"net/http"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

func NewServer(lc fx.Lifecycle) *http.Server {
	server := new(http.Server)
	lc.Append(fx.Hook{OnStop: server.Shutdown})
	return server
}

func ExampleAssign() {
	var c *lifecycle.Container
	fx.New(fx.NopLogger, fx.Provide(NewServer), fx.Invoke(func(*http.Server) {}), fx.Populate(&c),
		lifecycle.Module(),
		lifecycle.Assign(NewServer, lifecycle.Server),
	)
	plan, _ := c.Plan()
	fmt.Println(plan.Edges)
	// Output: [{wait lifecycle_test.NewServer stage}]
}
