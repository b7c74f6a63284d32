package generate

import (
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/lastcall/lastcall/internal/review"
)

// Label is the service's name in Kubernetes and Docker.
func (v view) Label() string { return review.Label(v.Name) }

// Checkout reports whether the library is in a directory outside the service.
func (v view) Checkout() bool { return v.Runtime != "" && !semver.IsValid(v.Runtime) }

// Data reports whether the service writes files.
func (v view) Data() bool { return v.DB == "sqlite" || v.Jobs && !v.SQL }

// SQLServer reports whether the database is a server.
func (v view) SQLServer() bool { return v.SQL && v.DB != "sqlite" }

// A server is a backend as a deployment names it.
type server struct{ Host, Variable, Value string }

// Servers lists those that the service needs.
func (v view) Servers() []server {
	return slices.DeleteFunc([]server{
		{"nacos", "LASTCALL_NACOS_ADDRS", "nacos:8848"},
		{"zookeeper", "LASTCALL_ZOOKEEPER_ADDRS", "zookeeper:2181"},
		{"kafka", "LASTCALL_KAFKA_BROKERS", "kafka:9092"},
		{"postgres", "LASTCALL_SQL_DSN", fmt.Sprintf("postgres://%s@postgres:5432/%[1]s", v.Name)},
		{"mysql", "LASTCALL_SQL_DSN", fmt.Sprintf("%s@tcp(mysql:3306)/%[1]s", v.Name)},
		{"redis", "LASTCALL_REDIS_ADDRS", "redis:6379"},
	}, func(s server) bool { return !v.Has(s.Host) && v.DB != s.Host })
}
