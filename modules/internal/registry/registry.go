// Package registry is what Nacos and ZooKeeper have in common, and where the
// client module meets them.
package registry

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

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

// Retry calls try until it succeeds, and reports false if ctx ended first. Its
// pauses have jitter, so that a fleet does not rush a registry that has come back.
func Retry(ctx context.Context, try func() error, failed func(error)) bool {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
		err := try()
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			failed(err)
		}
	}
}

// Background runs f until stop is called, which waits for it. f's context has
// the values of ctx, and outlives it.
func Background(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		f(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
