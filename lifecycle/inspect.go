package lifecycle

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// planVariable names a file for the plan. If it is set, the start writes the
// plan there and ends the process, which is how scaffold graph gets the plan
// from any main function. Package config reads it too.
const planVariable = "LASTCALL_PLAN"

// exitWithPlan does not return, since an app may go on after a failed start.
// It prints for itself, since an app may have silenced fx.
func (c *Container) exitWithPlan(path string) {
	if err := c.writePlan(path); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintf(os.Stderr, "wrote the plan to %s and started nothing, because %s is set\n", path, planVariable)
	os.Exit(0)
}

// printVariable makes the start print the settings, and end the process.
const printVariable = "LASTCALL_PRINT_SETTINGS"

func (c *Container) exitWithSettings() {
	if err := errors.Join(c.source.Print(os.Stdout), c.source.Check()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintf(os.Stderr, "started nothing, because %s is set\n", printVariable)
	os.Exit(0)
}

func (c *Container) writePlan(path string) error {
	plan, err := c.Plan()
	if err != nil {
		return err
	}
	if _, err := os.Stat(path + reviewSuffix); err == nil {
		if err := writeJSON(path+reviewSuffix, c.review()); err != nil {
			return err
		}
	}
	return writeJSON(path, plan)
}

// writeJSON does not rename a temporary file, since the path may be a mount or a
// device, such as Kubernetes' termination log.
func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// startedVariable names a file that tells scaffold dev when only the registries are left to start, and when the start is over.
const startedVariable = "SCAFFOLD_STARTED"

// tellStarted writes the routes of each Server step. scaffold looks for this method's name in a program.
//
//go:noinline
func (c *Container) tellStarted(p *plan, running bool) {
	path := os.Getenv(startedVariable)
	if path == "" {
		return
	}
	routes := map[string][]string{}
	for _, s := range p.in(Server) {
		routes[s.Name] = nil
		if s.Routes != nil {
			routes[s.Name] = s.Routes()
		}
	}
	if err := writeJSON(path, map[string]any{"Routes": routes, "Running": running}); err != nil {
		c.Logger().Warn("cannot write "+startedVariable, "error", err)
	}
}
