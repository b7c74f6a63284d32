package generate

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/stored"
	"github.com/lastcall/lastcall/internal/usage"
	"github.com/lastcall/lastcall/lifecycle"
)

const (
	// RecordFile is where a service keeps its Record.
	RecordFile    = "scaffold.json"
	recordVersion = 1
)

// A Record holds the inputs that a service was generated from, for the commands
// that change it later.
type Record struct {
	Version int      `json:"version"`
	Name    string   `json:"name"`
	Module  string   `json:"module"`
	With    []string `json:"with"`
	DB      string   `json:"db,omitempty"`
	Callers string   `json:"callers"`
	// Runtime is the library's version, or its directory as go.mod names it.
	// It is empty if the service has a copy of its own.
	Runtime string `json:"runtime,omitempty"`
	// Sample is empty if the service's code is none that today's templates write.
	Sample Sample `json:"sample,omitempty"`
	// Named are the instances that were added with a name, such as sql:reports.
	Named []string `json:"named,omitempty"`
}

// A Sample is the code that a new service begins with.
type Sample string

// The samples.
const (
	Orders   Sample = "orders"   // the full one, for the default modules
	Examples Sample = "examples" // a small file for each module
	None     Sample = "none"
)

// Modules returns those of the service, with the ones that every service has.
func (r Record) Modules() catalog.Modules {
	return catalog.All.Where(func(m *catalog.Module) bool { return m.Always || r.Has(m.Name) })
}

// Has reports whether the service was generated with the named module.
func (r Record) Has(module string) bool { return slices.Contains(r.With, module) }

// HasStore reports whether the service has a store that its replicas can agree through.
func (r Record) HasStore() bool {
	return len(r.Modules().In(lifecycle.Store)) > 0 || slices.ContainsFunc(r.Named, func(word string) bool {
		i, err := catalog.Parse(word)
		return err == nil && i.Stage == lifecycle.Store
	})
}

// JSON returns the record as its file holds it.
func (r Record) JSON() string {
	data, _ := json.MarshalIndent(r, "", "  ") // it holds only strings and numbers
	return string(data) + "\n"
}

// ReadRecord returns the record in a service's directory.
func ReadRecord(dir string) (r Record, err error) {
	path := filepath.Join(dir, RecordFile)
	if err := stored.Read(path, "generator's record", "with", &r); err != nil {
		return Record{}, err
	}
	// The name and the module path go into source files.
	if _, _, err = (Options{Dir: dir, Module: r.Module, With: r.With, DB: r.DB, Callers: r.Callers}).Resolve(); err == nil && !validName.MatchString(r.Name) {
		err = fmt.Errorf("%q cannot name a service", r.Name)
	}
	if err == nil && r.Sample != "" {
		err = usage.OneOf("sample", string(r.Sample), []string{string(Orders), string(Examples), string(None)})
	}
	if err != nil {
		return Record{}, fmt.Errorf("%s: %s", path, err.Error()) // not a usage.Error: no flag is wrong
	}
	return r, nil
}
