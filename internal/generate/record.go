package generate

import (
	"encoding/json"
	"slices"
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
	// LibrarySum is the checksum of that copy as it was written.
	LibrarySum string `json:"library_sum,omitempty"`
}

// Has reports whether the service was generated with the named module.
func (r Record) Has(module string) bool { return slices.Contains(r.With, module) }

func (r Record) encode() ([]byte, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}
