// Bench measures Lastcall beside its peers, and prints the tables of
// docs/benchmarks.md. Some parts need the real servers:
//
//	go run ./test/servers run -- go run -C test/bench . [-only LIST]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const checkout = "../.."

var (
	only     = flag.String("only", "", "the parts to run, with commas between them (default all)")
	rounds   = flag.Int("rounds", 5, "rounds of each measurement; one of throughput has several turns")
	soakTime = flag.Duration("soak", 10*time.Minute, "how long the example is under load, and then behind a backlog")
)

type part struct {
	name string
	run  func(*bench)
}

var parts = []part{
	{"lag", (*bench).lag}, {"callers", (*bench).callers}, {"ideal", (*bench).ideal}, {"http", (*bench).http}, {"metrics", (*bench).metrics}, {"pool", (*bench).pool},
	{"exit", (*bench).exit}, {"hooks", (*bench).hooks}, {"kafka", (*bench).kafka}, {"new", (*bench).scaffoldNew},
	{"reload", (*bench).reload}, {"memory", (*bench).memory},
}

// A bench is one run. Its methods panic on an error, which ends the run and
// every process that it started.
type bench struct {
	ctx context.Context
	dir string // for binaries
}

func main() {
	if path := os.Getenv(goLogVariable); path != "" {
		os.Exit(timeGoTool(path))
	}
	flag.Parse()
	chosen := parts
	if *only != "" {
		chosen = nil
		for name := range strings.SplitSeq(*only, ",") {
			i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
			if i < 0 {
				log.Fatalf("-only: there is no part %q; see docs/benchmarks.md", name)
			}
			chosen = append(chosen, parts[i])
		}
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	b := &bench{ctx, must(os.MkdirTemp("", "bench-"))}
	defer os.RemoveAll(b.dir)
	for _, p := range chosen {
		fmt.Printf("\n## %s\n\n", p.name)
		p.run(b)
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
