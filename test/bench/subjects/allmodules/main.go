// Allmodules is a service with every module. Each request gives work to Kafka, the pool, SQL and Redis.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"net/http"
	"time"

	"github.com/IBM/sarama"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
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
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/modules/workerpool"
	"github.com/lastcall/lastcall/modules/zookeeper"
	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

var longest = flag.Duration("longest", 0, "how long /longest works once the wait is over")

func main() {
	flag.Parse()
	fx.New(fx.NopLogger, lifecycle.Module(), admin.Module(), httpserver.Module(), nacos.Module(), workerpool.Module("biz"),
		kafka.Module(), jobs.Module(), sqldb.Module(), redis.Module(), grpcserver.Module(), zookeeper.Module(), client.Module("self"),
		config.Set("grpc.addr", "127.0.0.1:0"), config.Set("zookeeper.service", "bench"), config.Set("client.self.addrs", *shared.Addr),
		config.Set("http.addr", *shared.Addr), config.Set("nacos.service", "bench"), fx.Invoke(shared.AddRoutes, wire)).Run()
}

type parts struct {
	fx.In
	Mux       *http.ServeMux
	Pool      *workerpool.Pool `name:"biz"`
	Producer  *kafka.Producer
	Consumers *kafka.Consumers
	Jobs      *jobs.Scheduler
	DB        *sql.DB
	Redis     goredis.UniversalClient
}

func wire(p parts) error {
	store := func(ctx context.Context) error {
		_, err := p.DB.ExecContext(ctx, "SELECT 1")
		return errors.Join(err, p.Redis.Incr(ctx, "bench").Err())
	}
	order := func(w http.ResponseWriter, r *http.Request) {
		sent := p.Producer.Send(r.Context(), &sarama.ProducerMessage{Topic: "bench", Value: sarama.StringEncoder("order")})
		if err := errors.Join(sent, p.Pool.Submit(r.Context(), store)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
	p.Mux.HandleFunc("/order", order)
	p.Mux.HandleFunc("/longest", func(w http.ResponseWriter, r *http.Request) {
		<-lifecycle.Stopping(r.Context())
		time.Sleep(*longest)
		order(w, r)
	})
	return errors.Join(
		p.Jobs.Add(jobs.Job{Name: "tick", Every: 100 * time.Millisecond, Run: store}),
		p.Consumers.Add(kafka.Subscription{Name: "bench", Topics: []string{"bench"}, Pool: p.Pool,
			Handler: func(ctx context.Context, _ *sarama.ConsumerMessage) error { return store(ctx) }}),
	)
}
