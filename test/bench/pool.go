package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/workerpool"
)

const workers = 64

// A poolMaker returns a way to submit task, which blocks while the pool is
// full, and a way to close the pool.
type poolMaker func(queue int, task func()) (submit func() error, stop func())

func ourPool(queue int, task func()) (func() error, func()) {
	var p *workerpool.Pool
	app := fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), lifecycle.Module(), workerpool.Module("p"),
		config.Set("pool.p.core", strconv.Itoa(workers)), config.Set("pool.p.max", strconv.Itoa(workers)),
		config.Set("pool.p.queue", strconv.Itoa(queue)), fx.Populate(fx.Annotate(&p, fx.ParamTags(`name:"p"`))))
	ctx, cancel := context.WithCancel(context.Background()) // as a request's is, so that each task needs its own
	check(app.Start(ctx))
	run := func(context.Context) error { task(); return nil } //nolint:unparam // the shape that Submit takes
	return func() error { return p.Submit(ctx, run) }, func() { check(app.Stop(ctx)); cancel() }
}

func pondPool(queue int, task func()) (func() error, func()) {
	p := pond.NewPool(workers, pond.WithQueueSize(queue))
	return func() error { return p.Go(task) }, p.StopAndWait
}

// antsPool has no queue to size.
func antsPool(_ int, task func()) (func() error, func()) {
	p := must(ants.NewPool(workers))
	return func() error { return p.Submit(task) }, p.Release
}

func tasksPerSecond(newPool poolMaker, queue, submitters int) float64 {
	const tasks = 100_000
	var done sync.WaitGroup
	done.Add(tasks)
	submit, stop := newPool(queue, done.Done)
	defer stop()
	began := time.Now()
	for range submitters {
		go func() {
			for range tasks / submitters {
				check(submit())
			}
		}()
	}
	done.Wait()
	return tasks / time.Since(began).Seconds()
}

func (*bench) pool() {
	header("Queue, submitters", "Ours, million tasks/s", "pond", "ants", "Ours over the faster", "Ours over itself")
	makers := []poolMaker{ourPool, pondPool, antsPool, ourPool}
	for _, queue := range []int{0, 256} {
		for _, submitters := range []int{1, 8} {
			var rates [4]samples
			var ratio, noise samples
			for round := range 5 * *rounds {
				for _, i := range rotated([]int{0, 1, 2, 3}, round) {
					rates[i].add(tasksPerSecond(makers[i], queue, submitters) / 1e6)
				}
				ratio.add(rates[0][round] / max(rates[1][round], rates[2][round]))
				noise.add(rates[0][round] / rates[3][round])
			}
			row(fmt.Sprint(queue, ", ", submitters), rates[0].format(2), rates[1].format(2), rates[2].format(2), ratio.format(2), noise.format(2))
		}
	}
}
