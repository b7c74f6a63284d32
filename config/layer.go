package config

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const (
	envPrefix       = "LASTCALL_"
	fileVariable    = envPrefix + "CONFIG"
	profileVariable = envPrefix + "PROFILE"
	planVariable    = envPrefix + "PLAN"           // the lifecycle writes its plan there, and starts nothing
	printVariable   = envPrefix + "PRINT_SETTINGS" // the lifecycle prints the settings, and starts nothing
)

// A layer holds the settings of one source, by folded key.
type layer map[string]*entry

// An entry is one setting as the user wrote it.
type entry struct {
	key      string
	where    string
	node     *yaml.Node
	text     bool     // node is plain text, in which lists and maps are written with commas
	inline   bool     // its key is one that a mistyped value can turn into: within {}, or in a properties file
	children []*entry // the keys inside it, if it is a YAML mapping
	twin     *entry   // another entry of the same layer for the same key
	used     bool
}

func textEntry(key, text, where string) *entry {
	return &entry{key: key, where: where, text: true, node: &yaml.Node{Kind: yaml.ScalarNode, Value: text}}
}

func (l layer) add(e *entry) {
	e.twin = l[fold(e.key)]
	l[fold(e.key)] = e
}

func (e *entry) use() {
	if !e.used { // an update shares the entries of the files, and must only read them
		e.used = true
	}
	for _, child := range e.children {
		child.use()
	}
}

// fold makes the spellings of a key equal: http.read_timeout,
// HTTP.readTimeout and HTTP_READ_TIMEOUT.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

const fromEnvironment = "the environment"

// Kubernetes gives a pod such variables for each Service of its namespace, and one may be named lastcall or lastcall-redis.
var (
	linkPort  = regexp.MustCompile(`^(.*_)PORT(_\d+_(TCP|UDP|SCTP))?=(tcp|udp|sctp)://`)
	linkOther = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)_(PROTO|PORT|ADDR))$`)
)

func environment(vars []string) layer {
	l := layer{}
	for _, v := range vars {
		name, text, _ := strings.Cut(v, "=")
		key, ours := strings.CutPrefix(name, envPrefix)
		if !ours || slices.Contains([]string{fileVariable, profileVariable, planVariable, printVariable}, name) {
			continue
		}
		port := linkPort.FindStringSubmatch(v)
		if port != nil && slices.ContainsFunc(vars, func(v string) bool { return strings.HasPrefix(v, port[1]+"SERVICE_HOST=") }) {
			continue
		}
		e := textEntry(key, text, fromEnvironment)
		e.used = port != nil || linkOther.MatchString(name) // it may still be a setting, such as app.service_host
		l.add(e)
	}
	return l
}

// spell writes key the way that the entry's source wants it.
func (e *entry) spell(key string) string {
	if e.where != fromEnvironment {
		return key
	}
	return Variable(key)
}

// Variable returns the environment variable that overrides a setting: for
// shutdown.wait.min, LASTCALL_SHUTDOWN_WAIT_MIN.
func Variable(key string) string {
	return envPrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

func (e *entry) String() string {
	return e.spell(e.key) + " (" + e.where + ")"
}
