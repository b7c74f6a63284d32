// Package catalog describes each module of the library once. The commands loop over
// [All], and know no module by its name, except where they speak its protocol.
package catalog

import (
	"context"
	"path"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
)

// A Module is what the commands know of one of the library's. Its templates are in
// templates/modules/NAME.
type Module struct {
	Name    string // as flags and records spell it
	Package string // within the library; it has a function Module
	Section string // of the settings
	// Stage is that of its steps. A Server gives a service callers, and a Client makes it one.
	Stage lifecycle.Stage
	// Always is for what every generated service has, and Default for what it has without --with.
	Always, Default bool

	// Named is the function that adds an instance with a name, if there can be one.
	Named string
	// Instance is the default name, if each instance needs one.
	Instance string
	// Provides is the type that an instance without a name provides, and an app might too.
	Provides string
	// Needs are what new adds beside it.
	Needs []Need
	// Drivers are the values of --db, the default first. Each is a package below Package,
	// and may have templates of its own below the module's.
	Drivers []string

	// Port is where it listens, by its setting addr.
	Port Port
	// Backend is the server that it connects to, under the name of its Section.
	Backend devstack.Backend
	// Dev are settings in its section that dev and drill give it.
	Dev map[string]string
	// Registry is how the drill reads a module of the Registry stage.
	Registry *Registry

	// Example is the variable that its example declares, such as Route in route.go.
	Example string
	// Piece is the word by which users write more of that example, as in "scaffold add route NAME", or "".
	Piece string
	// Home is the one package below internal that holds all its pieces, if they have none each.
	Home string
	// InSample marks one that is a default only because the sample has it.
	InSample bool
}

// A Need is met by the named module, or by any of the stage if one is given.
type Need struct {
	Module string
	Stage  lifecycle.Stage
	Why    string // reads on from "because"
	// Required says that no app can be built without it, or what it provides.
	Required bool
}

// A Port is the zero value for a module that does not listen.
type Port struct {
	Number  int    // the module's default
	Service int    // in a Kubernetes Service; 0 if it is not for callers
	Try     string // a command for dev to suggest, with %s for the address
}

// A Registry has the settings service and advertise_port, and a Backend.
type Registry struct {
	// Isolate returns settings in its section that keep a drill's replicas from real
	// callers and services. own is a name that nothing else has.
	Isolate func(own string) map[string]string
	// Open returns a reader of the instances that were so isolated. It must not connect yet.
	Open func(addrs, own, service string) Lister
}

// A Lister reads a registry from outside, as a caller would.
type Lister interface {
	// List returns the set of the instances' addresses, as host:port.
	List(context.Context) (map[string]bool, error)
	Close()
}

// Driver returns the package of one of its Drivers.
func (m *Module) Driver(name string) string { return path.Join(m.Package, name) }
