// Command orders is a service that finishes what it has accepted before it stops.
package main

import (
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/logging"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/modules/telemetry"
	"github.com/lastcall/lastcall/modules/workerpool"
	"go.uber.org/fx"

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
		lifecycle.HeapFloor(9<<20), // spares a small heap most of its collections under load
		lifecycle.Module(),
		logging.Module(),
		admin.Module(),
		telemetry.Module(),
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
