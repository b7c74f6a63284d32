package generate

import (
	"context"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/stopplan"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/jobs"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/sqlite" // any driver gives the same plan
	"github.com/lastcall/lastcall/modules/workerpool"
	"github.com/lastcall/lastcall/modules/zookeeper"
)

// plan returns the plan of a new service without building it: from the real
// modules, and stand-ins for the sample's steps. The service's own test fails
// if the two differ.
func (v view) plan() (*stopplan.Order, error) {
	var c *lifecycle.Container
	app := []fx.Option{
		fx.NopLogger, lifecycle.Module(), admin.Module(), fx.Populate(&c),
		fx.Supply(fx.Annotated{Name: "lastcall.alone", Target: true}),
		config.Set("shutdown.timeout", v.Shutdown.Timeout.String()),
	}
	if v.Serves {
		app = append(app, config.Set("shutdown.wait.min", v.Shutdown.Min.String()), config.Set("shutdown.wait.max", v.Shutdown.Max.String()))
		if !v.Shutdown.Fixed() {
			app = append(app, config.Set("shutdown.wait.quiet", v.Shutdown.Quiet.String()))
		}
	} else {
		app = append(app, step(lifecycle.Hook{Name: "orders.feed", Stage: lifecycle.Consumer}))
	}
	if v.Resume {
		app = append(app, step(lifecycle.Hook{Name: "orders.resume", Stage: lifecycle.Consumer}))
	}
	for _, name := range v.With {
		app = append(app, standIns()[name])
	}
	if err := fx.New(app...).Err(); err != nil {
		return nil, err
	}
	plan, err := c.Plan()
	if err != nil {
		return nil, err
	}
	order, err := stopplan.New(plan)
	if err != nil {
		return nil, err
	}
	return order.WithoutSources(), nil
}

func step(h lifecycle.Hook) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container) { c.Append(h) })
}

func standIns() map[string]fx.Option {
	return map[string]fx.Option{
		"http":      httpserver.Module(),
		"grpc":      grpcserver.Module(),
		"nacos":     fx.Options(nacos.Module(), config.Set("nacos.service", "any")),
		"zookeeper": fx.Options(zookeeper.Module(), config.Set("zookeeper.service", "any")),
		"client":    fx.Options(client.Module("peer"), config.Set("client.peer.addrs", "127.0.0.1:1")),
		"pool":      workerpool.Module("biz"),
		"redis":     redis.Module(),
		"sql": fx.Options(sqldb.Module(), config.Set("sql.driver", "sqlite"), config.Set("sql.dsn", "file:any"),
			step(lifecycle.Hook{Name: "orders.schema", Stage: lifecycle.Store, Before: []string{"sql"}, Independent: true})),
		"kafka": fx.Options(kafka.Module(), config.Set("kafka.consumer.orders.group", "any"), fx.Invoke(func(c *kafka.Consumers, _ *kafka.Producer) error {
			return c.Add(kafka.Subscription{Name: "orders", Topics: []string{"any"}, Handler: func(context.Context, *sarama.ConsumerMessage) error { return nil }})
		})),
		"jobs": fx.Options(jobs.Module(), fx.Invoke(func(s *jobs.Scheduler) error {
			return s.Add(jobs.Job{Name: "backfill", Every: time.Hour, Run: func(context.Context) error { return nil }})
		})),
	}
}
