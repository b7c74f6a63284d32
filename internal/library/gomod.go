package library

import (
	"go/version"
	"io/fs"
	"slices"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// genproto is a version that no longer holds the packages split off into
// modules of their own. The Nacos SDK asks for an older one that does, and
// beside a current gRPC that makes those imports ambiguous.
var genproto = module.Version{Path: "google.golang.org/genproto", Version: "v0.0.0-20260825221802-da73d73af1c5"}

// Pin makes a service's go.mod require at least the Go version and the
// dependencies that the library in source was tested with. It lowers nothing.
// A "go mod tidy" afterwards drops what the service does not use.
func Pin(service *modfile.File, source fs.FS) error {
	data, err := fs.ReadFile(source, "go.mod")
	if err != nil {
		return err
	}
	lib, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil {
		return err
	}
	if lib.Go != nil && (service.Go == nil || version.Compare("go"+service.Go.Version, "go"+lib.Go.Version) < 0) {
		if err := service.AddGoStmt(lib.Go.Version); err != nil {
			return err
		}
	}

	pins := []module.Version{genproto}
	for _, r := range lib.Require {
		pins = append(pins, r.Mod)
	}
	for _, pin := range pins {
		i := slices.IndexFunc(service.Require, func(r *modfile.Require) bool { return r.Mod.Path == pin.Path })
		if i < 0 {
			service.AddNewRequire(pin.Path, pin.Version, true)
		} else if semver.Compare(service.Require[i].Mod.Version, pin.Version) < 0 {
			if err := service.AddRequire(pin.Path, pin.Version); err != nil {
				return err
			}
		}
	}
	return nil
}
