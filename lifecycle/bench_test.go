package lifecycle_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

func nothing(context.Context) error { return nil }

// manyHooks is an app of n hooks from n/10 constructors, each of which takes an
// earlier one. With a container, every other constructor's hooks have a stage:
// the first ones built are stores, and the last are consumers.
func manyHooks(n int, staged bool) fx.Option {
	layers := []lifecycle.Stage{lifecycle.Store, lifecycle.Client, lifecycle.Worker, lifecycle.Consumer}
	opts := []fx.Option{fx.Supply(fx.Annotated{Name: "0", Target: 0})}
	for i := 1; i <= n/10; i++ {
		constructor := func(_ int, lc fx.Lifecycle, c *lifecycle.Container) int {
			for j := range 10 {
				if staged && c != nil && i%2 == 0 {
					c.Append(lifecycle.Hook{Name: fmt.Sprint(i, ".", j), Stage: layers[(i-1)*len(layers)/(n/10)], OnStart: nothing, OnStop: nothing})
				} else {
					lc.Append(fx.Hook{OnStart: nothing, OnStop: nothing})
				}
			}
			return i
		}
		tag := fmt.Sprintf(`name:"%d"`, i)
		opts = append(opts,
			fx.Provide(fx.Annotate(constructor, fx.ParamTags(fmt.Sprintf(`name:"%d"`, i/2), "", `optional:"true"`), fx.ResultTags(tag))),
			fx.Invoke(fx.Annotate(func(int) {}, fx.ParamTags(tag))))
	}
	return fx.Options(opts...)
}

func cycle(b *testing.B, opts ...fx.Option) time.Duration {
	runtime.GC()
	began := time.Now()
	app := fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), fx.Options(opts...))
	expect(b, "start", app.Start(b.Context()), nil)
	expect(b, "stop", app.Stop(b.Context()), nil)
	return time.Since(began)
}

// BenchmarkHooks gives what planning, starting and stopping cost beyond fx alone.
func BenchmarkHooks(b *testing.B) {
	for name, staged := range map[string]bool{"plain": false, "half staged": true} {
		b.Run(name, func(b *testing.B) {
			var small, large []float64
			extra := func(n int) float64 {
				app := manyHooks(n, staged)
				return (cycle(b, app, lifecycle.Module()) - cycle(b, app)).Seconds() * 1000
			}
			for b.Loop() {
				for range 10 { // as many hooks as the large app, since a short run is noisier
					small = append(small, extra(1000))
				}
				large = append(large, extra(10_000))
			}
			slices.Sort(small)
			slices.Sort(large)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small[len(small)/2], "ms-for-1000")
			b.ReportMetric(large[len(large)/2], "ms-for-10000")
			b.ReportMetric(large[len(large)/2]/small[len(small)/2], "times")
		})
	}
}
