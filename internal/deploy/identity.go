package deploy

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	gomodule "golang.org/x/mod/module"

	"github.com/lastcall/lastcall/internal/deploy/entry"
)

// A likeness says how well a name fits the service.
type likeness int

const (
	unlike    likeness = iota
	loose              // it holds one of the service's names, among other words
	generic            // it could be any service's, as "app" could
	secondary          // it is the name of the service's module or directory
	exact
)

var (
	separators = regexp.MustCompile(`[^a-z0-9]+`)
	// filler are the words that do not tell one service from another.
	filler = regexp.MustCompile(`^(app|application|api|server|service|svc|main|backend|web|go|golang|http|grpc|container|image|deploy|deployment|` +
		`prod|production|stage|staging|dev|canary|stable|blue|green|latest|release|name|v?\d+)$`)
	// foreign are the images of well-known servers, sidecars and other languages.
	foreign = regexp.MustCompile(`^(postgres|postgresql|postgis|mysql|mariadb|redis|valkey|mongo|mongodb|memcached|rabbitmq|nats|(cp-)?kafka|(cp-)?zookeeper|nacos-server|etcd|consul|vault|minio|` +
		`elasticsearch|clickhouse-server|nginx(-.*)?|caddy|traefik|haproxy|envoy(-.*)?|proxyv2|.*-proxy|.*[-_]exporter|fluent-?(bit|d)|filebeat|vector|promtail|prometheus|grafana|jaeger.*|all-in-one|` +
		`opentelemetry-collector.*|adminer|pgadmin4|pgbouncer|migrate|flyway|node|python|ruby|php|openjdk|eclipse-temurin|maven|gradle)$`)
)

func words(name string) []string {
	return slices.DeleteFunc(separators.Split(strings.ToLower(name), -1), func(word string) bool { return word == "" })
}

// like holds a name against the service's. Case and separators do not count.
func (r *reader) like(name string) (best likeness) {
	have := words(name)
	telling := slices.DeleteFunc(slices.Clone(have), filler.MatchString)
	if len(have) > 0 && len(telling) == 0 {
		best = generic
	}
	var known []string
	for _, own := range r.Names {
		known = append(known, words(own)...)
	}
	onlyOurs := !slices.ContainsFunc(telling, func(word string) bool { return !slices.Contains(known, word) })
	for i, own := range r.Names {
		want, grade := words(own), max(exact-likeness(i), secondary)
		switch holds := !slices.ContainsFunc(want, func(word string) bool { return !slices.Contains(have, word) }); {
		case len(want) == 0:
		case strings.Join(have, "") == strings.Join(want, ""), holds && onlyOurs:
			best = max(best, grade)
		case holds && !filler.MatchString(strings.Join(want, "")):
			best = max(best, loose)
		}
	}
	return best
}

// repository returns the last element of an image's name, without its tag.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(image), ":")
	if image == "" {
		return ""
	}
	return name
}

func isPlaceholder(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "$(") || strings.Contains(text, "{{")
}

// likeImage also takes an image that a pipeline fills in for the service's.
func (r *reader) likeImage(image string) likeness {
	if name := repository(image); name == "" || isPlaceholder(name) || strings.HasPrefix(name, "$") || name == strings.ToUpper(name) {
		return generic
	}
	return r.like(repository(image))
}

func (r *reader) isForeign(image string) bool {
	return foreign.MatchString(repository(image)) && r.like(repository(image)) != exact
}

// isProgram reports whether a program in an image, which may be nil, is the service.
func (r *reader) isProgram(im *Image, program string) bool {
	name := path.Base(program)
	if im != nil {
		if ours, built := im.programs[name]; built {
			return ours
		}
	}
	return r.like(name) >= generic && path.Ext(name) != ".sh" && name != "go"
}

// A candidate is a container that may run the service.
type candidate struct {
	Target
	likeness
	image  *Image
	pulled string // the name of its image, without the tag
	once   bool   // it runs to its end, as a Job does
	notes  []Note // that count only if it is chosen
}

// choose keeps those that fit best, and those with the same image. It reports whether there were any.
func (r *reader) choose(all []candidate) bool {
	all = slices.DeleteFunc(all, r.runsAnother)
	// Of the same program with several subcommands, or in a Job too, these are the service.
	for _, prefer := range []func(candidate) bool{
		func(c candidate) bool { return !c.once },
		func(c candidate) bool {
			return c.subcommand() == "" && r.Args == nil || slices.Contains(r.Args, c.subcommand())
		},
	} {
		best := bestOf(all)
		if slices.ContainsFunc(all, func(c candidate) bool { return c.likeness == best && prefer(c) }) {
			all = slices.DeleteFunc(all, func(c candidate) bool { return !prefer(c) })
		}
	}
	best, pulled := bestOf(all), map[string]bool{}
	for _, c := range all {
		pulled[c.pulled] = pulled[c.pulled] || c.likeness == best
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return c.likeness != best && (c.pulled == "" || !pulled[c.pulled]) })
	if several := slices.ContainsFunc(chosen, func(c candidate) bool {
		return c.pulled != chosen[0].pulled || c.pulled == "" && c.Name != chosen[0].Name
	}); best == unlike && several {
		return false
	} else if best == generic && several {
		best = loose
	}
	for _, c := range chosen {
		c.Unsure = c.Unsure || best < generic
		r.Targets, r.used[c.image] = append(r.Targets, c.Target), true
		for _, n := range c.notes {
			r.note(n.Place, n.Fix, "%s", n.Text)
		}
	}
	return len(chosen) > 0
}

func bestOf(all []candidate) (best likeness) {
	for _, c := range all {
		best = max(best, c.likeness)
	}
	return best
}

// subcommand is the program's first argument, unless that is a flag or a path.
func (c candidate) subcommand() string {
	if command := c.Entry.Command; len(command) > 1 && !strings.ContainsAny(command[1], "/.=$") && !strings.HasPrefix(command[1], "-") {
		return command[1]
	}
	return ""
}

// runsAnother reports whether the container runs a chore, or another program than the service's image would.
func (r *reader) runsAnother(c candidate) bool {
	command := c.Entry.Command
	if len(command) == 0 {
		return false
	}
	if entry.IsChore(c.subcommand()) && !slices.Contains(r.Args, c.subcommand()) {
		return true
	}
	if r.isProgram(c.image, command[0]) || strings.Contains(command[0], "$") {
		return false
	}
	if entry.IsChore(path.Base(command[0])) {
		return true
	}
	if c.image == nil {
		return false
	}
	var plain Target
	r.run(&plain, c.image, container{})
	_, built := c.image.programs[path.Base(command[0])]
	return built || c.Entry.Lost == "" && len(plain.Entry.Command) > 0 && path.Base(plain.Entry.Command[0]) != path.Base(command[0])
}

// Names returns what a program in the module at root may be called. The program's name may be "".
func Names(program, root string) []string {
	data, _ := os.ReadFile(filepath.Join(root, "go.mod")) // the directory's name then has to do
	module, _, _ := gomodule.SplitPathVersion(modfile.ModulePath(data))
	names := slices.DeleteFunc([]string{program, path.Base("/" + module), filepath.Base(root)}, func(name string) bool { return len(words(name)) == 0 })
	if len(names) > 1 && filler.MatchString(program) { // as in cmd/server
		names[0], names[1] = names[1], names[0]
	}
	return names
}
