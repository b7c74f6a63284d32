package add

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/edit"
	"github.com/lastcall/lastcall/internal/generate"
)

// A kind is a module of the library.
type kind struct {
	name, pkg, section string
	// named is the function for an instance with a name, if there can be one.
	named string
	// sample is the name of the instance in a generated service, if each instance needs one.
	sample string
	// provides is the type that an instance without a name provides, and an app might too.
	provides string
	// since is a path in pkg that a copy of the library lacks if it is too old for the module.
	since    string
	registry bool
}

var kinds = []kind{
	{name: "lifecycle", pkg: "lifecycle", section: "shutdown"},
	{name: "admin", pkg: "modules/admin", section: "admin"},
	{name: "http", pkg: "modules/httpserver", section: "http", provides: "*net/http.ServeMux"},
	{name: "nacos", pkg: "modules/nacos", section: "nacos", registry: true, since: "readback.go"},
	{name: "pool", pkg: "modules/workerpool", section: "pool", named: "Module", sample: "biz"},
	{name: "kafka", pkg: "modules/kafka", section: "kafka", named: "Named", since: "internal/finished"},
	{name: "sql", pkg: "modules/sqldb", section: "sql", named: "Named", provides: "*database/sql.DB"},
	{name: "redis", pkg: "modules/redis", section: "redis", named: "Named", provides: "github.com/redis/go-redis/v9.UniversalClient"},
	{name: "grpc", pkg: "modules/grpcserver", section: "grpc", provides: "*google.golang.org/grpc.Server"},
	{name: "zookeeper", pkg: "modules/zookeeper", section: "zookeeper", registry: true},
	{name: "client", pkg: "modules/client", section: "client", named: "Module", sample: "peer"},
	{name: "jobs", pkg: "modules/jobs", section: "job"},
}

// Names lists the modules that can be added.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// A module is an instance of a kind.
type module struct {
	kind
	instance string
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,62}$`)

// parse reads KIND or KIND:NAME. A kind also goes by its package's name.
func parse(word string) (module, error) {
	name, instance, named := strings.Cut(strings.TrimSpace(word), ":")
	i := slices.IndexFunc(kinds, func(k kind) bool { return strings.EqualFold(name, k.name) || strings.EqualFold(name, path.Base(k.pkg)) })
	var problem string
	switch {
	case i < 0:
		problem = fmt.Sprintf("unknown module %q; choose from %s", name, strings.Join(Names(), ", "))
	case named && kinds[i].named == "":
		problem = fmt.Sprintf("an app has only one %s; pool, kafka, sql, redis and client take a name", name)
	case named && !validName.MatchString(instance):
		problem = fmt.Sprintf("%q cannot name a %s; use up to 63 letters, digits, '_' and '-'", instance, name)
	default:
		return module{kinds[i], cmp.Or(instance, kinds[i].sample)}, nil
	}
	return module{}, generate.OptionError(problem)
}

func (m module) String() string { return strings.TrimSuffix(m.name+":"+m.instance, ":") }

func (m module) option() edit.Option {
	if m.instance == "" {
		return edit.Option{Package: m.pkg, Func: "Module"}
	}
	return edit.Option{Package: m.pkg, Func: m.named, Name: m.instance}
}

// key is the path of its section in the settings.
func (m module) key() []string {
	switch {
	case m.instance == "":
		return []string{m.section}
	case m.sample == "":
		return []string{m.section, "named", m.instance}
	}
	return []string{m.section, m.instance}
}

// hasSample reports whether scaffold new can write this instance.
func (m module) hasSample() bool {
	return m.instance == m.sample && slices.Contains(generate.Modules, m.name)
}

// clash refuses a module that would provide a type a second time.
func (m module) clash(app *edit.App) error {
	if m.instance != "" || m.provides == "" {
		return nil
	}
	place := app.Provides(m.provides)
	switch {
	case place == "":
		return nil
	case m.named != "":
		return fmt.Errorf("the app already provides %s, at %s; add a second one with a name, as in \"scaffold add %s:NAME\"", m.provides, place, m.name)
	}
	return fmt.Errorf("the app already provides %s, at %s; remove that, or keep your own server: "+
		"\"scaffold add lifecycle\" says how to give it a stage", m.provides, place)
}
