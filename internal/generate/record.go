package generate

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/lastcall/lastcall/internal/stored"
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
	// Runtime is the library's version, or its checkout as go.mod names it.
	// It is empty if the service has a copy.
	Runtime string `json:"runtime,omitempty"`
}

// Has reports whether the service was generated with the named module.
func (r Record) Has(module string) bool { return slices.Contains(r.With, module) }

// JSON returns the record as its file holds it.
func (r Record) JSON() []byte {
	data, _ := json.MarshalIndent(r, "", "  ") // it holds only strings and numbers
	return append(data, '\n')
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
	if err != nil {
		return Record{}, fmt.Errorf("%s: %s", path, err.Error()) // not an OptionError: no flag is wrong
	}
	return r, nil
}
