// Command orders is a service that finishes what it has accepted before it stops.
package main

import (
	"log/slog"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/modules/workerpool"
	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"

	"example.com/orders/internal/migrations"
	"example.com/orders/internal/orders"
)

func main() {
	fx.New(options()).Run()
}

// options is the whole service. The order of the lines does not change the
// order in which things stop.
func options() fx.Option {
	return fx.Options(
		fx.WithLogger(fxLogger),
		lifecycle.Module(),
		admin.Module(),
		httpserver.Module(),
		nacos.Module(),
		workerpool.Module("biz"),
		kafka.Module(),
		sqldb.Module(),
		redis.Module(),
		migrate.Module(),
		outbox.Module(),
		once.Module(),
		migrations.Files,
		orders.Module,
	)
}

// fxLogger shows fx's errors, and its other events only at debug level.
func fxLogger() fxevent.Logger {
	logger := &fxevent.SlogLogger{Logger: slog.Default()}
	logger.UseLogLevel(slog.LevelDebug)
	return logger
}
