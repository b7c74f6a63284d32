package main

import (
	"fmt"
	"strings"
)

// goBench runs a package's own benchmarks, which need no peer.
func (b *bench) goBench(pkg string, rounds int) {
	out := b.goTool(checkout, "test", "-run", "^$", "-bench", ".", "-benchtime", fmt.Sprint(rounds, "x"), pkg)
	for line := range strings.Lines(out) {
		if strings.HasPrefix(line, "Benchmark") {
			fmt.Print(line)
		}
	}
}

func (b *bench) exit()  { b.goBench("./modules/httpserver", 5**rounds) }
func (b *bench) hooks() { b.goBench("./lifecycle", *rounds) }

func (b *bench) kafka() {
	realServers()
	b.goBench("./modules/kafka", *rounds)
}
