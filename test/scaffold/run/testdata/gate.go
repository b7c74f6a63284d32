package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

func init() {
	if os.Getenv("STRAY") != "" {
		stray := exec.Command("sleep", "600")
		if err := stray.Start(); err != nil {
			panic(err)
		}
		fmt.Printf("stray process %d.\n", stray.Process.Pid)
	}
}

// gate holds a generated service's work until the file named in GATE exists, and
// tells the test how far things have got.
func gate(ctx context.Context) {
	fmt.Printf("working in process %d.\n", os.Getpid())
	<-lifecycle.Stopping(ctx)
	fmt.Println("the stop has begun")
	for ctx.Err() == nil {
		if _, err := os.Stat(os.Getenv("GATE")); err == nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
