// Package generate renders the files of a service from the templates, and merges
// later changes into files that their owner has edited.
package generate

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/usage"
	"github.com/lastcall/lastcall/lifecycle"
)

// Options are what the user asked for. Only Dir and With are required.
type Options struct {
	Dir     string
	Module  string
	With    []string
	DB      string
	Callers string
	Blank   bool
	// Fresh is for a new service, which gets what its sample needs.
	Fresh bool
}

// Resolve checks the options and fills in the defaults. The notes say what it
// added that the user did not ask for.
func (o Options) Resolve() (r Record, notes []string, err error) {
	r = Record{Version: recordVersion, DB: o.DB}
	if r.Name, r.Module, err = o.names(); err != nil {
		return Record{}, nil, err
	}
	known := catalog.Optional().Names()
	for _, name := range o.With {
		name = strings.TrimSpace(name)
		if err := usage.OneOf("--with", name, known); err != nil {
			return Record{}, nil, err
		}
		r.With = append(r.With, name)
	}
	if len(r.With) == 0 {
		return Record{}, nil, usage.Errorf("--with is empty; choose from %s", strings.Join(known, ", "))
	}
	if bare := catalog.Defaults().Where(func(m *catalog.Module) bool { return !m.InSample }).Names(); o.Fresh && !o.Blank && sameSet(r.With, bare) {
		r.With, notes = catalog.Defaults().Names(), []string{"Added the modules that the sample is built on."}
	}
	notes = append(notes, r.meetNeeds()...)
	r.With = catalog.Optional().Where(func(m *catalog.Module) bool { return r.Has(m.Name) }).Names()

	switch {
	case o.Blank:
		r.Sample = None
	case slices.Equal(r.With, catalog.Defaults().Names()):
		r.Sample = Orders
	default:
		r.Sample = Examples
	}
	r.Callers = cmp.Or(o.Callers, callerkind.Kubernetes.Name)
	if len(r.Modules().In(lifecycle.Registry)) > 0 {
		r.Callers = cmp.Or(o.Callers, callerkind.Auto.Name)
	} else if o.Callers == callerkind.Auto.Name {
		notes = append(notes, "Without a registry, the wait judges no caller by its rhythm: it ends after one quiet period.")
	}
	if slices.ContainsFunc(r.Modules(), func(m *catalog.Module) bool { return m.Drivers != nil }) {
		r.DB = cmp.Or(o.DB, catalog.Databases[0])
		err = usage.OneOf("--db", r.DB, catalog.Databases)
	} else if o.DB != "" {
		err = usage.Error("--db has no effect without sql; add sql to --with, or leave --db out")
	}
	if err := cmp.Or(err, usage.OneOf("--callers", r.Callers, callerkind.Names())); err != nil {
		return Record{}, nil, err
	}
	return r, notes, nil
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

// meetNeeds adds the modules that the others need, and says why.
func (r *Record) meetNeeds() (notes []string) {
	for i := 0; i < len(r.With); i++ {
		for _, need := range catalog.All.Named(r.With[i]).Needs {
			if !r.Has(need.Module) && (need.Stage == "" || len(r.Modules().In(need.Stage)) == 0) {
				r.With = append(r.With, need.Module)
				notes = append(notes, fmt.Sprintf("Added %s, because %s.", need.Module, need.Why))
			}
		}
	}
	return notes
}

// validName admits what can name a binary, a Nacos service, a Kafka group and a
// database alike.
var validName = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// names returns the service's name and module path. The name is the last element
// of the module path if one was given, and else the directory's.
func (o Options) names() (name, modulePath string, err error) {
	if o.Dir == "" {
		return "", "", usage.Errorf("the directory's name is empty; use . for the current one")
	}
	fix := "change the last element of --module"
	modulePath = o.Module
	if modulePath == "" {
		dir, err := filepath.Abs(o.Dir)
		if err != nil {
			return "", "", err
		}
		name = filepath.Base(dir)
		modulePath = "example.com/" + name
		fix = "choose another directory, or give the name with --module example.com/NAME"
	} else {
		if err := checkModulePath(modulePath); err != nil {
			return "", "", usage.Errorf("--module: %v; use a path such as github.com/you/orders", err)
		}
		name = NameOf(modulePath)
	}
	if !validName.MatchString(name) {
		return "", "", usage.Errorf("%q cannot name a service: a name is up to 63 letters, digits, '-', '_' and '.', "+
			"starts with a letter and ends with a letter or digit; %s", name, fix)
	}
	if err := checkModulePath(modulePath); err != nil {
		return "", "", usage.Errorf("%q cannot name a service: %v; %s", name, err, fix)
	}
	return name, modulePath, nil
}

// NameOf returns the last element of a module path, apart from its major version.
func NameOf(modulePath string) string {
	unversioned, _, _ := module.SplitPathVersion(modulePath)
	return path.Base(unversioned)
}

// reserved are the first elements of import paths that belong to Go itself.
var reserved = strings.Fields(`C all archive bufio builtin bytes cmd cmp compress container context crypto
	database debug embed encoding errors expvar flag fmt go hash html image index internal io iter log main
	maps math mime net os path plugin reflect regexp runtime simd slices sort std strconv strings structs sync
	syscall testing text time tool toolchain unicode unique unsafe weak work`)

func checkModulePath(modulePath string) error {
	elements := strings.Split(modulePath, "/")
	switch {
	case modulePath == library.Module:
		return fmt.Errorf("%q is the library's own path", modulePath)
	case slices.Contains(elements, "vendor"):
		return fmt.Errorf("go reserves %q", "vendor")
	case slices.Contains(reserved, elements[0]):
		return fmt.Errorf("go reserves %q", elements[0])
	case strings.Contains(elements[0], "."):
		return module.CheckPath(modulePath)
	default: // a module that is never published needs no host
		return module.CheckImportPath(modulePath)
	}
}
