package grpcserver_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/grpcserver"
)

func logCalls(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	fmt.Println(info.FullMethod)
	return next(ctx, req)
}

func Example() {
	var c *lifecycle.Container
	app := fx.New(
		fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), fx.Populate(&c),
		lifecycle.Module(),
		grpcserver.Module(),
		fx.Provide(func() []grpc.ServerOption {
			return []grpc.ServerOption{grpc.ChainUnaryInterceptor(logCalls)}
		}),
		config.Set("grpc.addr", "127.0.0.1:0"),
		config.Set("shutdown.wait.min", "0s"),
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient(c.Addr("grpc").String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	fmt.Println(health.GetStatus(), err, app.Stop(ctx))
	// Output:
	// /grpc.health.v1.Health/Check
	// SERVING <nil> <nil>
}
