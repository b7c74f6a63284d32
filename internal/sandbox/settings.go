package sandbox

import (
	"errors"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// configured is the part of the service's settings that a run depends on.
type configured struct {
	http, grpc, admin struct{ Addr string }
	nacos, zookeeper  struct{ Service string }
	shutdown          struct{ Report string }
	sql, redis, kafka struct{ Named map[string]any }
}

// readSettings reads them as the service will, from the working directory and
// the environment.
func readSettings() (configured, error) {
	var c configured
	c.http.Addr, c.grpc.Addr, c.admin.Addr = ":8080", ":9090", ":8081"
	var source *config.Source
	if err := fx.New(fx.NopLogger, config.Module(), fx.Populate(&source)).Err(); err != nil {
		return c, dig.RootCause(err)
	}
	err := errors.Join(
		source.Decode("http", &c.http),
		source.Decode("grpc", &c.grpc),
		source.Decode("nacos", &c.nacos),
		source.Decode("zookeeper", &c.zookeeper),
		source.Decode("admin", &c.admin),
		source.Decode("shutdown", &c.shutdown),
		source.Decode("sql", &c.sql),
		source.Decode("redis", &c.redis),
		source.Decode("kafka", &c.kafka),
	)
	return c, err
}
