// Package registry is what a service registry gives an app, and where the client
// module finds it. The nacos and zookeeper modules are built on it, and so can yours be:
//
//   - implement [Registry], with [Locate] to find the address to announce;
//   - give its constructor to [Provide], so that clients follow it;
//   - append [Step] to the lifecycle, so that a stop deregisters first.
package registry

import (
	"context"
	"net"
	"strconv"

	"go.uber.org/fx"
)

// GRPCPortKey holds the gRPC port in an instance's metadata. Spring's gRPC
// starter uses the same key.
const GRPCPortKey = "gRPC_port"

// SecureKey is "true" in an instance's metadata if its port has TLS. Spring
// Cloud Alibaba then calls it with https.
const SecureKey = "secure"

// A Registry lists this instance, and finds those of other services.
type Registry interface {
	// Name is its step, and its section of the settings.
	Name() string
	// Register keeps the instance listed, through any outage, until Deregister.
	Register(context.Context) error
	// Deregister returns nil once the registry no longer lists the instance.
	// Whatever it returns, only Register lists it again. After an error it can
	// be repeated. Calls of the two do not overlap.
	Deregister(context.Context) error
	// Watch calls update with a service's instances: before it returns, and
	// after each change, one call at a time, until stop. The context is for the
	// first list only. While the registry is away, update is not called.
	Watch(ctx context.Context, service string, update func([]Instance)) (stop func(), err error)
}

// Provide makes a constructor's R known to clients, as a Registry.
func Provide[R Registry](constructor any) fx.Option {
	return fx.Provide(constructor, fx.Annotate(func(r R) Registry { return r }, fx.ResultTags(`group:"lastcall.registries"`)))
}

// All takes the app's registries.
type All struct {
	fx.In
	Registries []Registry `group:"lastcall.registries"`
}

// An Instance is one replica, as a caller needs to know it.
type Instance struct {
	Addr, GRPCAddr string
	Weight         float64
	// DubboVersion and DubboGroup are a provider's, which each call has to name.
	DubboVersion, DubboGroup string
}

// NewInstance takes the gRPC port from the metadata, if that has one.
func NewInstance(host string, port uint64, weight float64, metadata map[string]string) Instance {
	grpcPort, err := strconv.ParseUint(metadata[GRPCPortKey], 10, 16)
	if err != nil {
		grpcPort = port
	}
	at := func(port uint64) string { return net.JoinHostPort(host, strconv.FormatUint(port, 10)) }
	return Instance{Addr: at(port), GRPCAddr: at(grpcPort), Weight: weight}
}
