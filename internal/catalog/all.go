package catalog

import (
	"slices"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
)

// All is every module, in the order that a generated service lists them.
var All = Modules{
	{Name: "lifecycle", Package: "lifecycle", Section: "shutdown", Always: true},
	{Name: "logging", Package: "modules/logging", Section: "log", Always: true},
	{
		Name: "admin", Package: "modules/admin", Section: "admin", Stage: lifecycle.Monitor, Always: true,
		Port: Port{Number: 8081, Try: "curl http://%s/metrics"},
	},
	{Name: "telemetry", Package: "modules/telemetry", Section: "telemetry", Stage: lifecycle.Monitor, Default: true, InSample: true},
	{
		Name: "http", Package: "modules/httpserver", Section: "http", Stage: lifecycle.Server, Default: true,
		Named: "Named", Provides: "*net/http.ServeMux", Port: Port{Number: 8080, Service: 80},
		Example: "Route", Piece: "route",
	},
	{
		Name: "nacos", Package: "modules/nacos", Section: "nacos", Stage: lifecycle.Registry, Default: true,
		Needs: []Need{needsServer}, Backend: devstack.Nacos, Registry: nacos,
		Example: "Nacos",
	},
	{
		Name: "pool", Package: "modules/workerpool", Section: "pool", Stage: lifecycle.Worker, Default: true,
		Named: "Module", Instance: "biz",
		Example: "Pool",
	},
	{
		Name: "kafka", Package: "modules/kafka", Section: "kafka", Stage: lifecycle.Consumer, Default: true,
		Named: "Named", Backend: devstack.Kafka,
		Example: "Consumer", Piece: "consumer",
	},
	{
		Name: "sql", Package: "modules/sqldb", Section: "sql", Stage: lifecycle.Store, Default: true,
		Named: "Named", Provides: "*database/sql.DB", Backend: devstack.SQL, Drivers: Databases,
		Example: "SQL",
	},
	{
		Name: "redis", Package: "modules/redis", Section: "redis", Stage: lifecycle.Store, Default: true,
		Named: "Named", Provides: "github.com/redis/go-redis/v9.UniversalClient", Backend: devstack.Redis,
		Example: "Redis",
	},
	{
		Name: "migrate", Package: "modules/migrate", Section: "migrate", Stage: lifecycle.Store, Default: true, InSample: true,
		Needs:   []Need{{Module: "sql", Why: "migrate needs a database", Required: true}},
		Example: "Files", Piece: "migration", Home: "migrations",
	},
	{
		Name: "outbox", Package: "modules/outbox", Section: "outbox", Stage: lifecycle.Client, Default: true, InSample: true,
		Needs: []Need{
			{Module: "sql", Why: "outbox stores its messages in a database", Required: true},
			{Module: "kafka", Why: "outbox publishes to Kafka", Required: true},
		},
		Example: "Outbox",
	},
	{
		Name: "once", Package: "modules/once", Section: "once", Stage: lifecycle.Store, Default: true, InSample: true,
		Needs:   []Need{{Module: "sql", Why: "once keeps its records in a database", Required: true}},
		Example: "Once",
	},
	{
		Name: "grpc", Package: "modules/grpcserver", Section: "grpc", Stage: lifecycle.Server,
		Provides: "*google.golang.org/grpc.Server", Port: Port{Number: 9090, Service: 9090, Try: "grpcurl -plaintext %s list"},
		Dev:     map[string]string{"reflection": "true"},
		Example: "GRPC",
	},
	{
		Name: "zookeeper", Package: "modules/zookeeper", Section: "zookeeper", Stage: lifecycle.Registry,
		Needs: []Need{needsServer}, Backend: devstack.ZooKeeper, Registry: zooKeeper,
		Example: "ZooKeeper",
	},
	{
		Name: "dubbo", Package: "modules/dubbo", Section: "dubbo", // with no Stage, it is not taken for a registry of its own
		Needs: []Need{
			{Module: "grpc", Why: "Dubbo's Triple protocol is gRPC"},
			{Module: "nacos", Stage: lifecycle.Registry, Why: "dubbo needs a registry"},
		},
	},
	{
		Name: "client", Package: "modules/client", Section: "client", Stage: lifecycle.Client,
		Named: "Module", Instance: "peer",
		Needs: []Need{
			{Module: "http", Why: "the client's example is a route"},
			{Module: "nacos", Stage: lifecycle.Registry, Why: "client needs a registry to look in"},
		},
		Example: "Client",
	},
	{
		Name: "jobs", Package: "modules/jobs", Section: "job", Stage: lifecycle.Consumer,
		Example: "Job", Piece: "job",
	},
}

// Databases are the values of --db. The first is the default.
var Databases = []string{"postgres", "mysql", "sqlite"}

var needsServer = Need{Module: "http", Stage: lifecycle.Server, Why: "a registry needs a server to announce"}

// Modules are some of [All].
type Modules []*Module

// Where returns those that keep is true of.
func (ms Modules) Where(keep func(*Module) bool) Modules {
	return slices.DeleteFunc(slices.Clone(ms), func(m *Module) bool { return !keep(m) })
}

// In returns those of a stage.
func (ms Modules) In(stage lifecycle.Stage) Modules {
	return ms.Where(func(m *Module) bool { return m.Stage == stage })
}

// Named returns nil if none has the name.
func (ms Modules) Named(name string) *Module {
	if i := slices.IndexFunc(ms, func(m *Module) bool { return m.Name == name }); i >= 0 {
		return ms[i]
	}
	return nil
}

// Names returns the modules' names.
func (ms Modules) Names() (names []string) {
	for _, m := range ms {
		names = append(names, m.Name)
	}
	return names
}

// Optional returns the values of --with.
func Optional() Modules { return All.Where(func(m *Module) bool { return !m.Always }) }

// Defaults returns the modules of a service that was given no --with.
func Defaults() Modules { return All.Where(func(m *Module) bool { return m.Default }) }

// Pieces returns the module for each word that "scaffold add WORD NAME" takes.
func Pieces() map[string]*Module {
	pieces := map[string]*Module{}
	for _, m := range All.Where(func(m *Module) bool { return m.Piece != "" }) {
		pieces[m.Piece] = m
	}
	return pieces
}
