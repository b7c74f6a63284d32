package redis_test

import (
	"context"
	"fmt"
	"log"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/redis"
)

func Example() {
	stack, err := devstack.Start(devstack.Redis)
	if err != nil {
		log.Fatal(err)
	}

	var client goredis.UniversalClient
	app := fx.New(
		fx.NopLogger,
		stack.Option(), // sets redis.addrs
		lifecycle.Module(),
		redis.Module(),
		config.Adjust("redis", func(o *goredis.UniversalOptions) {
			o.ReadTimeout = 10 * time.Second
		}),
		fx.Populate(&client),
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}

	fmt.Println(client.Echo(ctx, "hello").Result())

	fmt.Println(app.Stop(ctx), stack.Close())
	// Output:
	// hello <nil>
	// <nil> <nil>
}
