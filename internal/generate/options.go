// Package generate writes new services.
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
	"github.com/lastcall/lastcall/internal/library"
)

// The values that the options accept. The first database is the default.
var (
	Defaults  = []string{"http", "nacos", "pool", "kafka", "sql", "redis"}
	Modules   = slices.Concat(Defaults, []string{"grpc", "zookeeper", "client", "jobs"})
	Databases = []string{"postgres", "mysql", "sqlite"}
)

// Options are what the user asked for. Only Dir and With are required.
type Options struct {
	Dir     string
	Module  string
	With    []string
	DB      string
	Callers string
	Runtime string // a checkout or a version of the library; "" writes a copy
}

// An OptionError says that an option is wrong, whatever is on the disk.
type OptionError string

func (e OptionError) Error() string { return string(e) }

func optionErrorf(format string, args ...any) error {
	return OptionError(fmt.Sprintf(format, args...))
}

// Resolve checks the options and fills in the defaults. The notes say what it
// added that the user did not ask for.
func (o Options) Resolve() (r Record, notes []string, err error) {
	r = Record{Version: recordVersion, DB: o.DB}
	if r.Name, r.Module, err = o.names(); err != nil {
		return Record{}, nil, err
	}

	asked := map[string]bool{}
	for _, name := range o.With {
		name = strings.TrimSpace(name)
		if err := oneOf("--with", name, Modules); err != nil {
			return Record{}, nil, err
		}
		asked[name] = true
	}
	if len(asked) == 0 {
		return Record{}, nil, optionErrorf("--with is empty; choose from %s", strings.Join(Modules, ", "))
	}
	bring := func(needed bool, module, why string) {
		if needed && !asked[module] {
			asked[module] = true
			notes = append(notes, fmt.Sprintf("Added %s, because %s.", module, why))
		}
	}
	bring(asked["client"], "http", "the client's sample is a route")
	bring(asked["client"] && !asked["zookeeper"], "nacos", "client needs a registry to look in")
	bring((asked["nacos"] || asked["zookeeper"]) && !asked["grpc"], "http", "a registry needs a server to announce")
	r.With = slices.DeleteFunc(slices.Clone(Modules), func(name string) bool { return !asked[name] })

	r.Callers = cmp.Or(o.Callers, callerkind.Kubernetes.Name)
	if asked["nacos"] || asked["zookeeper"] {
		r.Callers = cmp.Or(o.Callers, callerkind.Auto.Name)
	} else if o.Callers == callerkind.Auto.Name {
		notes = append(notes, "Without a registry, the wait judges no caller by its rhythm: it ends after one quiet period.")
	}
	if asked["sql"] {
		r.DB = cmp.Or(o.DB, Databases[0])
		err = oneOf("--db", r.DB, Databases)
	} else if o.DB != "" {
		err = optionErrorf("--db has no effect without sql; add sql to --with, or leave --db out")
	}
	if err := cmp.Or(err, oneOf("--callers", r.Callers, callerkind.Names())); err != nil {
		return Record{}, nil, err
	}
	return r, notes, nil
}

func oneOf(flag, value string, known []string) error {
	if slices.Contains(known, value) {
		return nil
	}
	return optionErrorf("%s: unknown value %q; choose from %s", flag, value, strings.Join(known, ", "))
}

// validName admits what can name a binary, a Nacos service, a Kafka group and a
// database alike.
var validName = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// names returns the service's name and module path. The name is the last element
// of the module path if one was given, and else the directory's.
func (o Options) names() (name, modulePath string, err error) {
	if o.Dir == "" {
		return "", "", optionErrorf("the directory's name is empty; use . for the current one")
	}
	fix := "change the last element of --module"
	if modulePath = o.Module; modulePath == "" {
		dir, err := filepath.Abs(o.Dir)
		if err != nil {
			return "", "", err
		}
		name = filepath.Base(dir)
		modulePath = "example.com/" + name
		fix = "choose another directory, or give the name with --module example.com/NAME"
	} else {
		if err := checkModulePath(modulePath); err != nil {
			return "", "", optionErrorf("--module: %v; use a path such as github.com/you/orders", err)
		}
		unversioned, _, _ := module.SplitPathVersion(modulePath)
		name = path.Base(unversioned)
	}
	if !validName.MatchString(name) {
		return "", "", optionErrorf("%q cannot name a service: a name is up to 63 letters, digits, '-', '_' and '.', "+
			"starts with a letter and ends with a letter or digit; %s", name, fix)
	}
	if err := checkModulePath(modulePath); err != nil {
		return "", "", optionErrorf("%q cannot name a service: %v; %s", name, err, fix)
	}
	return name, modulePath, nil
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
