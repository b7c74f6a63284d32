package catalog

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/usage"
)

// An Instance is one line of an app's options: a module, and a name if it has one.
type Instance struct {
	*Module
	As string
}

// Plain returns the instance that an app gets if it asks for no name.
func (m *Module) Plain() Instance { return Instance{m, m.Instance} }

// Nameable returns the modules that take a name.
func Nameable() Modules { return All.Where(func(m *Module) bool { return m.Named != "" }) }

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,62}$`)

// Parse reads MODULE or MODULE:NAME. A module also goes by its package's name.
func Parse(word string) (Instance, error) {
	name, as, named := strings.Cut(strings.TrimSpace(word), ":")
	found := All.Where(func(m *Module) bool {
		return strings.EqualFold(name, m.Name) || strings.EqualFold(name, path.Base(m.Package))
	})
	switch {
	case len(found) == 0:
		return Instance{}, usage.Errorf("unknown module %q; choose from %s", name, strings.Join(All.Names(), ", "))
	case named && found[0].Named == "":
		return Instance{}, usage.Errorf("an app has only one %s; these take a name: %s", name, strings.Join(Nameable().Names(), ", "))
	case named && !validName.MatchString(as):
		return Instance{}, usage.Errorf("%q cannot name a %s; use up to 63 letters, digits, '_' and '-'", as, name)
	}
	return Instance{found[0], cmp.Or(as, found[0].Instance)}, nil
}

// String is what Parse reads.
func (i Instance) String() string { return strings.TrimSuffix(i.Name+":"+i.As, ":") }

// Option is the instance's line in an app.
func (i Instance) Option() edit.Option {
	if i.As == "" {
		return edit.Option{Package: library.Path(i.Package), Name: "Module"}
	}
	return edit.Option{Package: library.Path(i.Package), Name: i.Named, Argument: i.As}
}

// Key is the path of the instance's section in the settings, such as sql, named, reports.
func (i Instance) Key() []string {
	switch {
	case i.As == "":
		return []string{i.Section}
	case i.Instance == "":
		return []string{i.Section, "named", i.As}
	}
	return []string{i.Section, i.As}
}
