package deploy

import (
	"bytes"
	"cmp"
	"fmt"
	"go/version"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/lastcall/lastcall/internal/source/change"
)

// Needs are what an image must hold to build and run an app that has been given the library.
type Needs struct {
	Go       string // the version in go.mod
	Library  string // the directory of its copy within the module, or ""
	Settings string // the path of the settings file within the module
}

// A mending is the changes to one Dockerfile.
type mending struct {
	Needs
	image    *Image
	lines    []string
	inserted map[int]string // by the line that they follow
	advice   []string
	ignored  func(name string) bool
}

// Mend gives a Dockerfile of the set's module what it needs. It returns advice for what it cannot do itself.
func (im *Image) Mend(set *change.Set, needs Needs) (advice []string, err error) {
	text, _, err := set.Read(im.File)
	if err != nil {
		return nil, err
	}
	m := &mending{Needs: needs, image: im, lines: slices.Collect(strings.Lines(text)), inserted: map[int]string{}}
	ignoreFile, err := m.readIgnored(set)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{m.Library, m.Settings} {
		if name != "" && (m.ignored(name) || m.ignored(path.Join(name, "lifecycle/module.go")) && name == m.Library) {
			if err := appendLine(set, ignoreFile, "!"+name); err != nil {
				return nil, err
			}
		}
	}
	prefix, known := "", false
	for _, s := range im.stages {
		if builds(s) {
			m.raiseGo(s)
			if found, ok := m.copyLibrary(s); ok {
				prefix, known = found, true
			}
		}
	}
	m.copySettings(prefix, known)
	for _, line := range slices.Backward(slices.Sorted(maps.Keys(m.inserted))) {
		m.lines[line-1] = strings.TrimSuffix(m.lines[line-1], "\n") + "\n" + m.inserted[line]
	}
	return m.advice, set.Write(im.File, strings.Join(m.lines, ""))
}

func (m *mending) readIgnored(set *change.Set) (file string, err error) {
	text, own, err := set.Read(m.image.File + ".dockerignore")
	if file = m.image.File + ".dockerignore"; !own && err == nil {
		file = ".dockerignore"
		text, _, err = set.Read(file)
	}
	patterns, readErr := ignorefile.ReadAll(bytes.NewReader([]byte(text)))
	m.ignored = func(name string) bool {
		ignored, _ := patternmatcher.MatchesOrParentMatches(name, patterns) // Docker reports a bad pattern
		return ignored
	}
	return file, cmp.Or(err, readErr)
}

func appendLine(set *change.Set, file, line string) error {
	text, _, err := set.Read(file)
	return cmp.Or(err, set.Write(file, strings.TrimRight(text, "\n")+"\n"+line+"\n"))
}

func (m *mending) advise(line int, format string, args ...any) {
	m.advice = append(m.advice, at(m.image.File, line)+": "+fmt.Sprintf(format, args...))
}

// readsModule matches a command that needs go.mod and all that it names.
var readsModule = regexp.MustCompile(`\bgo\s+(mod\s+(download|tidy|vendor|verify)|build|get|generate|test|vet|install(\s+-\S+)*\s+\.)|\b(make|mage|task|goreleaser)\b`)

func builds(s *stage) bool {
	return slices.ContainsFunc(s.runs, func(r running) bool { return isBuild(s, r) })
}

func isBuild(s *stage, r running) bool {
	found := readsModule.FindString(r.text)
	installs := regexp.MustCompile(`\b(apk|apt|apt-get|yum|dnf)\b`).MatchString(r.text)
	return strings.HasPrefix(found, "go") || found != "" && !installs && strings.Contains(s.base, "golang")
}

var goImage = regexp.MustCompile(`golang:(1\.\d+)(\.\d+)?(\S*)$`)

// raiseGo changes the tag of Docker's golang image, which fetches no later toolchain.
func (m *mending) raiseGo(s *stage) {
	tag, need := goImage.FindStringSubmatch(s.base), strings.TrimPrefix(version.Lang("go"+m.Go), "go")
	if tag == nil || version.Compare("go"+tag[1], "go"+need) >= 0 || strings.Contains(s.env["GOTOOLCHAIN"].Value, "auto") {
		return
	}
	for s.parent != nil {
		s = s.parent
	}
	line, old := s.from.StartLine, tag[1]+tag[2]
	if strings.Contains(m.lines[line-1], "golang:"+need) { // an earlier stage has the same root
		return
	}
	if arg := slices.IndexFunc(m.lines[:line], func(text string) bool {
		return strings.HasPrefix(strings.ToUpper(text), "ARG ") && strings.Contains(text, old)
	}); arg >= 0 && !strings.Contains(m.lines[line-1], old) {
		line = arg + 1
	}
	// Other variants, such as alpine3.18, and digests, do not exist for every version.
	if !slices.Contains([]string{"", "-alpine", "-bookworm", "-trixie"}, tag[3]) {
		m.advise(line, "use an image of Go %s, such as golang:%[1]s. %s cannot build the app any more.", need, s.base)
		return
	}
	m.lines[line-1] = strings.Replace(m.lines[line-1], old, need, 1)
}

// copyLibrary adds a COPY after that of go.mod, unless the library is there before the module is read.
// It returns the module's directory within the build's context, if the stage shows that.
func (m *mending) copyLibrary(s *stage) (prefix string, known bool) {
	first := s.runs[slices.IndexFunc(s.runs, func(r running) bool { return isBuild(s, r) })].node
	var goMod *copying
	has := false
	for _, c := range s.copies {
		for _, source := range c.sources {
			source = path.Clean(source)
			matches, _ := path.Match(path.Base(source), "go.mod")
			switch early := c.node.StartLine < first.StartLine; {
			case c.stage != "":
			case early && (source == "." || source == "/" || m.Library != "" && (strings.HasSuffix(source, m.Library) || path.Base(source) == path.Dir(m.Library))):
				has, known = true, known || source == "." || source == "/"
			case early && matches && goMod == nil:
				goMod, prefix, known = &c, path.Dir(source), true
			}
		}
	}
	mountsAll := slices.ContainsFunc(first.Flags, func(f string) bool {
		return strings.HasPrefix(f, "--mount=") && !strings.Contains(f, "type=cache") && !strings.Contains(f, "type=secret") && !strings.Contains(f, "type=ssh") && !strings.Contains(f, "go.")
	})
	switch {
	case m.Library == "" || has || mountsAll:
	case goMod != nil:
		to := goMod.to
		if path.Base(to) == "go.mod" {
			to = path.Dir(to)
		}
		m.inserted[goMod.node.EndLine] = fmt.Sprintf("COPY %s %s\n", path.Join(prefix, m.Library), path.Join(to, m.Library))
	case strings.Contains(strings.Join(first.Flags, " "), "go.mod"):
		m.inserted[first.StartLine-1] = fmt.Sprintf("COPY %s %[1]s\n", m.Library)
		return ".", true
	default:
		m.advise(first.StartLine, "unless the library is there by then, add this line before it: COPY %s %[1]s", m.Library)
	}
	return prefix, known
}

// copySettings puts the file into the working directory of the stage that runs the app.
func (m *mending) copySettings(prefix string, known bool) {
	final := m.image.final
	if final == nil || m.image.HasSettings(path.Base(m.Settings)) || m.image.likeness < generic || m.image.Unsure && !known {
		return
	}
	line := fmt.Sprintf("COPY %s ./\n", path.Join(prefix, m.Settings))
	last := final.from
	for _, node := range final.own {
		if slices.Contains([]string{"WORKDIR", "COPY", "ADD"}, strings.ToUpper(node.Value)) {
			last = node
		}
	}
	if !known { // the build's context may be a directory of finished programs
		m.advise(last.EndLine, "the app reads its settings in its working directory, so add this line after it: %s", strings.TrimSpace(line))
		return
	}
	m.inserted[last.EndLine] += line
}

// HasSettings reports whether the stage that runs the app may be given a file of that name:
// by itself, or in a copy of everything.
func (im *Image) HasSettings(name string) bool { return im.final.hasFile(name) }

func (s *stage) hasFile(name string) bool {
	return slices.ContainsFunc(s.copies, func(c copying) bool {
		return slices.ContainsFunc(c.sources, func(source string) bool {
			matches, _ := path.Match(path.Base(source), name)
			return matches || c.stage == "" && path.Clean(source) == "."
		})
	})
}
