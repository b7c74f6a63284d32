package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/modules/internal/liblog"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

func init() { liblog.Register(func() { redis.SetLogger(printer{}) }) }

type printer struct{}

func (printer) Printf(ctx context.Context, format string, v ...any) {
	liblog.Printer{Library: "go-redis", Level: slog.LevelWarn}.Log(ctx, func() string { return fmt.Sprintf(format, v...) })
}

func (s *store) samples(step string) []metric.Sample {
	stats := s.client.PoolStats()
	return slices.Concat(
		metric.Pool(step, max(int(stats.TotalConns)-int(stats.IdleConns), 0), int(stats.IdleConns)),
		metric.Waits(step, int64(stats.WaitCount), time.Duration(stats.WaitDurationNs)),
		[]metric.Sample{{
			Name: "db_client_connection_timeouts_total", Help: "Times that no connection came free in time.",
			Labels: map[string]string{metric.PoolLabel: step}, Value: float64(stats.Timeouts),
		}})
}

// spans traces the commands that belong to a trace. It leaves out their arguments, which are the app's data.
type spans struct{ tracer tracing.Tracer }

func (spans) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s spans) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !s.tracer.Within(ctx) || !isWork(cmd) {
			return next(ctx, cmd)
		}
		return s.run(ctx, cmd.Name(), func(ctx context.Context) error { return next(ctx, cmd) })
	}
}

func (s spans) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !s.tracer.Within(ctx) || !hasWork(cmds) {
			return next(ctx, cmds)
		}
		return s.run(ctx, "pipeline", func(ctx context.Context) error { return next(ctx, cmds) })
	}
}

func (s spans) run(ctx context.Context, name string, send func(context.Context) error) error {
	ctx, end := s.tracer.Start(ctx, tracing.Span{Name: strings.ToUpper(name), Kind: tracing.Client, Attributes: []slog.Attr{slog.String("db.system.name", "redis")}})
	err := send(ctx)
	if errors.Is(err, redis.Nil) { // a key that is not there
		end(nil)
	} else {
		end(err)
	}
	return err
}
