package deploy

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// A stage is one FROM and what follows it, with what it inherits from an earlier stage.
type stage struct {
	name, base string // base is the image at the root of it
	from       *parser.Node
	parent     *stage
	own        []*parser.Node // its own instructions

	env                 map[string]Variable
	args                map[string]string
	shell               []string
	entrypoint, cmd     command
	ownCmd              bool
	signal, signalPlace string
	copies              []copying
	runs                []running
}

type command struct {
	words []string
	place string
}

// A copying is a COPY or an ADD.
type copying struct {
	sources   []string
	to, place string
	stage     string // from --from
	text      string // of a here-document
	node      *parser.Node
}

// A running is a RUN.
type running struct {
	text string
	node *parser.Node
}

func (s *stage) busybox() bool {
	return strings.Contains(s.base, "alpine") || repository(s.base) == "busybox"
}

// parseDockerfile returns the stages, with the default value for each ARG.
func parseDockerfile(f *File) ([]*stage, error) {
	result, err := parser.Parse(bytes.NewReader(f.Data))
	if err != nil {
		return nil, err
	}
	d := dockerfile{file: f.Name, lex: shell.NewLex(result.EscapeToken), global: &stage{args: map[string]string{}}}
	for _, node := range result.AST.Children {
		d.instruction(node)
	}
	return d.stages, nil
}

type dockerfile struct {
	file   string
	lex    *shell.Lex
	global *stage // before the first FROM
	stages []*stage
}

func argumentsOf(node *parser.Node) (words []string) {
	for n := node.Next; n != nil; n = n.Next {
		words = append(words, n.Value)
	}
	return words
}

// expand leaves a variable that has no value as it is written.
func (d *dockerfile) expand(s *stage, word string) string {
	var env []string
	for name, value := range s.args {
		env = append(env, name+"="+value)
	}
	for name, v := range s.env {
		env = append(env, name+"="+v.Value)
	}
	result, err := d.lex.ProcessWordWithMatches(word, shell.EnvsFromSlice(env))
	if err != nil || len(result.Unmatched) > 0 && !strings.Contains(word, ":-") {
		return word
	}
	return result.Result
}

func (d *dockerfile) instruction(node *parser.Node) {
	s, words, place := d.global, argumentsOf(node), at(d.file, node.StartLine)
	name := strings.ToUpper(node.Value)
	if len(d.stages) > 0 && name != "FROM" {
		s = d.stages[len(d.stages)-1]
		s.own = append(s.own, node)
	}
	run := command{words, place}
	if !node.Attributes["json"] && len(words) > 0 {
		run.words = append(slices.Clip(s.shell), strings.Join(words, " "))
	}
	switch {
	case name == "ENTRYPOINT":
		if s.entrypoint = run; !s.ownCmd {
			s.cmd = command{}
		}
	case name == "CMD":
		s.cmd, s.ownCmd = run, true
	case len(words) == 0:
	case name == "FROM":
		d.begin(node, words)
	case name == "ARG":
		for _, word := range words {
			if name, value, given := strings.Cut(word, "="); given {
				s.args[name] = d.expand(s, value)
			} else if value, ok := d.global.args[name]; ok {
				s.args[name] = value
			}
		}
	case s == d.global:
	case name == "ENV":
		for pair := range slices.Chunk(words, 3) { // the name, the value, and what stood between them
			value := d.expand(s, pair[1])
			s.env[pair[0]] = Variable{Value: value, Place: place, Unknown: strings.Contains(value, "$")}
		}
	case name == "SHELL":
		s.shell = words
	case name == "STOPSIGNAL":
		s.signal, s.signalPlace = d.expand(s, words[0]), place
	case name == "RUN":
		text := strings.Join(words, " ")
		for _, doc := range node.Heredocs {
			text += "\n" + doc.Content
		}
		for name, value := range s.args {
			text = strings.NewReplacer("${"+name+"}", value, "$"+name+" ", value+" ").Replace(text)
		}
		s.runs = append(s.runs, running{text, node})
	case (name == "COPY" || name == "ADD") && len(words) > 1:
		c := copying{to: d.expand(s, words[len(words)-1]), place: place, stage: flag(node, "from"), node: node}
		for _, word := range words[:len(words)-1] {
			c.sources = append(c.sources, d.expand(s, word))
		}
		for _, doc := range node.Heredocs {
			c.text = doc.Content
		}
		s.copies = append(s.copies, c)
	}
}

func flag(node *parser.Node, name string) (value string) {
	for _, f := range node.Flags {
		if rest, ok := strings.CutPrefix(f, "--"+name+"="); ok {
			value = rest
		}
	}
	return value
}

// baseSignals are the STOPSIGNAL lines of well-known images, which one that is built on them inherits.
var baseSignals = map[string]string{"nginx": "SIGQUIT", "httpd": "SIGWINCH", "haproxy": "SIGUSR1"}

func (d *dockerfile) begin(node *parser.Node, words []string) {
	base := d.expand(d.global, words[0])
	s := &stage{base: base, shell: []string{"/bin/sh", "-c"}, env: map[string]Variable{}}
	if signal := baseSignals[repository(base)]; signal != "" {
		s.signal, s.signalPlace = signal, at(d.file, node.StartLine)
	}
	if parent := named(d.stages, base); parent != nil {
		*s = *parent
		s.parent, s.env, s.copies, s.runs = parent, maps.Clone(s.env), slices.Clip(s.copies), slices.Clip(s.runs)
	}
	s.name, s.from, s.own, s.ownCmd, s.args = "", node, nil, false, map[string]string{}
	if len(words) == 3 {
		s.name = words[2]
	}
	d.stages = append(d.stages, s)
}

// named returns nil if no stage has the name.
func named(stages []*stage, name string) *stage {
	if i := slices.IndexFunc(stages, func(s *stage) bool { return name != "" && strings.EqualFold(s.name, name) }); i >= 0 {
		return stages[i]
	}
	return nil
}

// stageFor returns the named stage, or else the one that runs the service. It is blank for a nil image.
func (im *Image) stageFor(name string) *stage {
	if im == nil {
		return new(stage)
	}
	return cmp.Or(named(im.stages, name), im.final)
}
