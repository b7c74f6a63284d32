package lifecycle_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

type Spool struct{}

func (*Spool) Open(context.Context) error { return nil }

func (*Spool) Flush(context.Context) error {
	fmt.Println("the spool is flushed")
	return nil
}

func NewSpool(c *lifecycle.Container) *Spool {
	o := &Spool{}
	c.Append(lifecycle.Hook{
		Name:    "spool",
		Stage:   lifecycle.Client,
		OnStart: o.Open,
		OnStop:  o.Flush,
		Timeout: 5 * time.Second,
	})
	return o
}

func sweep(context.Context) error { return nil }

func startSweeper(c *lifecycle.Container) {
	c.Go("sweeper", lifecycle.Consumer, func(ctx context.Context) error {
		for {
			select {
			case <-lifecycle.Stopping(ctx):
				fmt.Println("the sweeper has ended")
				return nil
			case <-time.After(time.Minute):
				if err := sweep(ctx); err != nil {
					return err // the service stops, with exit status 1
				}
			}
		}
	})
}

// The spool is built last, so fx alone would stop it first.
func Example() {
	app := fx.New(
		fx.NopLogger,
		lifecycle.Module(),
		fx.Invoke(startSweeper),
		fx.Provide(NewSpool),
		fx.Invoke(func(*Spool) {}),
	)
	if err := app.Start(context.Background()); err != nil { // a service calls app.Run()
		log.Fatal(err)
	}
	if err := app.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// the sweeper has ended
	// the spool is flushed
}
