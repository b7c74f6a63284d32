package generate

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/lifecycle"
)

// A view is what the templates see.
type view struct {
	Record
	Own []edit.Option // the options of the sample or the examples

	Of    catalog.Instance // in a module's templates, the instance that they are for
	Piece string           // in an example's, its name
}

func (v view) of(i catalog.Instance) view {
	v.Of = i
	return v
}

// Shutdown holds the figures for the service's callers.
func (v view) Shutdown() callerkind.Kind { return callerkind.Named(v.Callers) }

// Label is the service's name in Kubernetes and Docker.
func (v view) Label() string { return nonLabel.ReplaceAllString(strings.ToLower(v.Name), "-") }

var nonLabel = regexp.MustCompile(`[^a-z0-9]`)

// Outside reports whether the library is in a directory outside the service.
func (v view) Outside() bool { return v.Runtime != "" && !semver.IsValid(v.Runtime) }

// Picture marks the place of the plan's picture, which is drawn once the service is built.
func (v view) Picture() string { return draw.MermaidMark }

// Package is the name of the Go package of a piece.
func (v view) Package() string { return packageOf(v.Piece) }

// HasExample reports whether the instance is one that comes with an example.
func (v view) HasExample() bool { return v.Sample == Examples && v.Of == v.Of.Plain() }

// Port is where the instance listens. Named ones count up from 8180, in the order that they were added.
func (v view) Port() int {
	if v.Of.As == "" {
		return v.Of.Port.Number
	}
	others := slices.DeleteFunc(slices.Clone(v.Named), func(word string) bool { return word == v.Of.String() || !strings.HasPrefix(word, v.Of.Name+":") })
	return v.Of.Port.Number + 100 + len(others)
}

// Tagged reads on from what a named instance takes.
func (v view) Tagged() string {
	if v.Of.As == "" {
		return ""
	}
	return ", with the tag name:" + strconv.Quote(v.Of.As)
}

// Variable returns the environment variable of one of the instance's settings.
func (v view) Variable(key string) string { return variable(append(v.Of.Key(), key)...) }

func variable(key ...string) string { return config.Variable(strings.Join(key, ".")) }

// Arg returns the database's placeholder for the nth argument of a statement.
// SQLite, which stands in during development, understands both forms.
func (v view) Arg(n int) string {
	if v.DB == "postgres" {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// Listeners are the modules that have a port.
func (v view) Listeners() catalog.Modules {
	return v.Modules().Where(func(m *catalog.Module) bool { return m.Port.Number != 0 })
}

// Served are those whose port is for callers.
func (v view) Served() catalog.Modules {
	return v.Modules().Where(func(m *catalog.Module) bool { return m.Port.Service != 0 })
}

// Registries are those that announce the service.
func (v view) Registries() catalog.Modules { return v.Modules().In(lifecycle.Registry) }

// LibraryImports are the lines that import the modules, and their drivers.
func (v view) LibraryImports() (lines []string) {
	for _, m := range v.Modules() {
		lines = append(lines, strconv.Quote(library.Path(m.Package)))
		if m.Drivers != nil {
			lines = append(lines, "_ "+strconv.Quote(library.Path(m.Driver(v.DB))))
		}
	}
	return lines
}

// Backends lists the stand-ins for the service's tests, as arguments of devstack.ForTest.
func (v view) Backends() string {
	var list []string
	for _, m := range v.Modules() {
		if m.Backend.Embedded() {
			list = append(list, strconv.Quote(string(m.Backend)))
		}
	}
	if list == nil && slices.ContainsFunc(v.Named, func(word string) bool {
		i, err := catalog.Parse(word)
		return err == nil && i.Backend.Embedded()
	}) {
		return "devstack.Named"
	}
	return strings.Join(list, ", ")
}

// A server is a backend as a deployment has it.
type server struct{ Host, Variable, Address, Compose string }

// Servers lists the backends of the modules whose templates give an address.
func (v view) Servers() (servers []server, err error) {
	for _, m := range v.Modules() {
		address, addressErr := v.of(m.Plain()).part("address")
		compose, composeErr := v.of(m.Plain()).part("compose service")
		if err := cmp.Or(addressErr, composeErr); err != nil {
			return nil, err
		}
		if host := cmp.Or(v.driverOf(m), m.Name); address != "" {
			servers = append(servers, server{host, variable(m.Backend.Setting()), address, indent(compose, 4)})
		}
	}
	return servers, nil
}

// Data reports whether the service writes files, and so needs a volume.
func (v view) Data() (bool, error) {
	what, err := v.Parts("data", 0)
	return what != "", err
}

// Parts joins what each module's templates define under a name. Each line begins
// with a line break and that many spaces.
func (v view) Parts(name string, spaces int) (string, error) {
	var all strings.Builder
	for _, m := range v.Modules() {
		text, err := v.of(m.Plain()).part(name)
		if err != nil {
			return "", err
		}
		all.WriteString(indent(text, spaces))
	}
	return all.String(), nil
}

func indent(text string, spaces int) string {
	var lines strings.Builder
	for line := range strings.Lines(strings.Trim(text, "\n")) {
		lines.WriteString("\n" + strings.Repeat(" ", spaces) + strings.TrimSuffix(line, "\n"))
	}
	return lines.String()
}

// About is the README's section on the sample.
func (v view) About() (string, error) { return v.renderIfAny("readme/" + string(v.Sample) + ".md") }

func (v view) driverOf(m *catalog.Module) string {
	if m.Drivers == nil {
		return ""
	}
	return v.DB
}
