// Package plan reads and writes plans, and works out what follows from one.
package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall/internal/stored"
	"github.com/lastcall/lastcall/lifecycle"
)

// File is where a service commits its plan.
const File = "stop-plan.json"

// Read returns the plan in a file.
func Read(path string) (*Order, error) {
	var plan lifecycle.Plan
	if err := stored.Read(path, "plan", "edges", &plan); err != nil {
		return nil, err
	}
	order, err := New(plan)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid plan: %w", path, err)
	}
	return order, nil
}

// ReadReport returns the report of a stop in a file.
func ReadReport(path string) (report lifecycle.Report, err error) {
	err = stored.Read(path, "report", "cause", &report)
	return report, err
}

// JSON returns the plan as a file holds it.
func (o *Order) JSON() []byte {
	data, _ := json.MarshalIndent(o.Plan, "", "  ") // it holds only strings and numbers
	return append(data, '\n')
}

// WithoutSources returns the plan as it is committed, so that a line that
// moves is no change.
func (o *Order) WithoutSources() *Order {
	bare := *o
	bare.Steps = slices.Clone(o.Steps)
	for i := range bare.Steps {
		bare.Steps[i].Source = ""
	}
	return &bare
}
