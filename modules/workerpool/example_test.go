package workerpool_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/workerpool"
)

type Mailer struct {
	fx.In
	Pool *workerpool.Pool `name:"mail"`
}

func (m Mailer) SendLater(ctx context.Context, to string) error {
	return m.Pool.Submit(ctx, func(ctx context.Context) error {
		return send(ctx, to)
	})
}

func send(_ context.Context, to string) error {
	fmt.Println("sent to", to)
	return nil
}

func Example() {
	var mailer Mailer
	app := fx.New(fx.NopLogger, lifecycle.Module(), workerpool.Module("mail"), fx.Populate(&mailer))
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}
	if err := mailer.SendLater(ctx, "sales@example.com"); err != nil {
		log.Fatal(err)
	}
	if err := app.Stop(ctx); err != nil { // waits for the task
		log.Fatal(err)
	}
	// Output: sent to sales@example.com
}
