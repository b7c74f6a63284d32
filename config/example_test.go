package config_test

import (
	"fmt"
	"log"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

func Example() {
	type Billing struct {
		Currency string        `yaml:"currency"`
		Grace    time.Duration `yaml:"grace"`
		APIKey   config.Secret `yaml:"api_key"`
	}
	billing := config.Provide("app.billing", Billing{Currency: "EUR", Grace: time.Hour})

	app := fx.New(
		fx.NopLogger,
		config.Module(), // a service has lifecycle.Module() instead
		billing,
		config.Set("app.billing.grace", "30m"),
		config.Set("app.billing.api_key", "hunter2"),
		fx.Invoke(func(b Billing) { fmt.Printf("%+v\n", b) }),
	)
	if err := app.Err(); err != nil {
		log.Fatal(err)
	}
	// Output: {Currency:EUR Grace:30m0s APIKey:[redacted]}
}

type Limits struct {
	OrdersPerMinute int `yaml:"orders_per_minute"`
}

func ExampleWatch() {
	watched := fx.Options(
		config.Watch("app.limits", Limits{OrdersPerMinute: 600}),
		fx.Invoke(func(limits *config.Live[Limits]) {
			fmt.Println(limits.Get().OrdersPerMinute) // call Get each time that you need it
			limits.OnChange(func(now Limits) { fmt.Println("now", now.OrdersPerMinute) })
		}),
	)
	fx.New(fx.NopLogger, config.Module(), watched)
	// Output: 600
}
