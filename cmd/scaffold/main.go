// Command scaffold writes and runs services that are built on Lastcall.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/lastcall/lastcall/internal/cmd"
)

func main() {
	// Signals stay caught to the end, so that a second one cannot cut a clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed output must not end a change half way
	os.Exit(cmd.Main(ctx))
}
