package orders

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
	"go.uber.org/fx"
)

// Added to a generated service, this file holds its work until the file named
// in GATE exists, and tells the test how far things have got.
func init() {
	Module = fx.Options(Module, fx.Decorate(gated))
	if os.Getenv("STRAY") != "" {
		stray := exec.Command("sleep", "600")
		if err := stray.Start(); err != nil {
			panic(err)
		}
		fmt.Printf("stray process %d.\n", stray.Process.Pid)
	}
}

func gated(work Work, c *lifecycle.Container) Work {
	go func() {
		<-c.Stopping()
		fmt.Println("the stop has begun")
	}()
	return func(ctx context.Context, o Order) error {
		fmt.Printf("working in process %d.\n", os.Getpid())
		for ctx.Err() == nil {
			if _, err := os.Stat(os.Getenv("GATE")); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		return work(ctx, o)
	}
}
