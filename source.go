// Package lastcall is the root of a library that makes a Go microservice stop
// without losing a request, a task or a message.
//
// A service imports the packages below this one: lifecycle plans and runs the
// stop, config reads the settings, and each package under modules holds one
// thing that stops. The scaffold command writes and runs such a service.
package lastcall

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum LICENSE config lifecycle modules all:templates
var source embed.FS

// Source returns the files that the scaffold command builds services from.
// It exists because only this directory can embed them. A service has no use
// for it, and the layout of the files may change.
func Source() fs.FS { return source }
