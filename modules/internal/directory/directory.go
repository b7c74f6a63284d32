// Package directory is a registry as Dubbo uses it. nacos and zookeeper each know where Dubbo keeps
// things in theirs, and the dubbo module knows what they mean, without any of them linking another.
package directory

import (
	"context"

	"go.uber.org/fx"
)

// A Directory is one registry.
type Directory interface {
	// Name is its step, and its section of the settings.
	Name() string
	// OwnName is the service's name there for other callers, and whether it is registered under that.
	OwnName() (name string, registered bool)

	// ByInterface and ByApplication return a listing of this replica's gRPC server, at port unless that is 0.
	// params are those of a provider's URL, with its path, and metadata is that of an application's instance.
	ByInterface(key Key, port uint16, params map[string]string) Listing
	ByApplication(name string, port uint16, metadata func(port uint16) map[string]string) Listing

	// WatchInterface and WatchApplication are as the Watch of a registry.Registry.
	WatchInterface(ctx context.Context, key Key, update func([]Entry)) (stop func(), err error)
	WatchApplication(ctx context.Context, name string, update func([]Entry)) (stop func(), err error)

	// Read returns "" for a document that does not exist.
	Read(ctx context.Context, d Document) (string, error)
	// Edit stores what edit makes of a document, unless that is the same. It loses no edit that another makes meanwhile.
	Edit(ctx context.Context, d Document, edit func(text string) string) error
}

// A Key names a service, as a Java consumer asks for it.
type Key struct{ Interface, Version, Group string }

// String is Dubbo's own form, GROUP/INTERFACE:VERSION.
func (k Key) String() string {
	text := k.Interface
	if k.Group != "" {
		text = k.Group + "/" + text
	}
	if k.Version != "" {
		text += ":" + k.Version
	}
	return text
}

// A Listing is one entry of this replica's. Its methods are as those of a registry.Registry.
type Listing interface {
	Register(context.Context) error
	Deregister(context.Context) error
}

// An Entry is a provider, with the parameters of its URL, or an application's instance, with its metadata.
type Entry struct {
	Host   string
	Port   uint16
	Params map[string]string
}

// A Document is the list of the applications that serve an interface or, with a Revision, that of an application's services.
type Document struct{ Name, Revision string }

// Step is that of the dubbo module.
const Step = "dubbo"

// Server is the step that Dubbo's callers reach.
const Server = "grpc"

// Provide offers the Directory that a constructor returns.
func Provide(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"lastcall.directories"`)))
}

// All takes the app's directories.
type All struct {
	fx.In
	Directories []Directory `group:"lastcall.directories"`
}
