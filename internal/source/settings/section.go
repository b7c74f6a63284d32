// Package settings reads and edits the text of a user's lastcall.yaml or drill.yaml,
// and keeps its comments and layout.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// File is the file's name.
const File = "lastcall.yaml"

// A spot is where lines can be added under a key.
type spot struct {
	lines      []string
	at, indent int
	missing    []string   // the end of the key that the text lacks
	section    *yaml.Node // what the text has under the rest of the key
}

// checkLines refuses text whose lines YAML numbers otherwise than this package does.
func checkLines(text string) error {
	if strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029") {
		return errors.New("it has a line that ends in neither LF nor CRLF; save it with those")
	}
	return nil
}

func findSpot(text string, key []string) (spot, error) {
	var doc yaml.Node
	if err := cmp.Or(checkLines(text), yaml.Unmarshal([]byte(text), &doc)); err != nil {
		return spot{}, err
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	s := spot{lines: slices.Collect(strings.Lines(text)), missing: key, section: new(yaml.Node)}
	s.at = len(s.lines)
	if len(doc.Content) > 0 {
		s.section = doc.Content[0]
	}
	for {
		if n := s.section; n.Style&yaml.FlowStyle != 0 || n.Kind != yaml.MappingNode && (n.Kind == yaml.SequenceNode || n.Value != "") {
			return spot{}, fmt.Errorf("line %d is not a block of \"key: value\" lines, so nothing can be added to it", n.Line)
		}
		if len(s.section.Content) > 0 {
			s.indent = s.section.Content[0].Column - 1
		}
		if len(s.missing) == 0 {
			return s, nil
		}
		name, value := lookUp(s.section, s.missing[0])
		if name == nil {
			return s, nil
		}
		s.at, s.indent, s.section, s.missing = endOf(s.lines, name), name.Column+1, value, s.missing[1:]
	}
}

// add returns the text with the missing keys, and body under them.
func (s spot) add(body string) (string, error) {
	var added strings.Builder
	if s.indent == 0 && s.at > 0 {
		added.WriteString("\n")
	}
	for _, name := range s.missing {
		fmt.Fprintf(&added, "%*s%s:\n", s.indent, "", name)
		s.indent += 2
	}
	for line := range strings.Lines(body) {
		fmt.Fprintf(&added, "%*s%s", s.indent, "", line)
	}
	text := strings.Join(slices.Insert(s.lines, s.at, added.String()), "")
	if yaml.Unmarshal([]byte(text), new(any)) != nil {
		return "", errors.New("its layout leaves no clear place for new lines")
	}
	return text, nil
}

// AddSection returns text with body under key. A section that is there stays as it
// is, unless it holds only named ones, as sql does after "scaffold add sql:reports".
func AddSection(text string, key []string, body string) (string, error) {
	s, err := findSpot(text, key)
	if err != nil {
		return "", err
	}
	if keys := s.section.Content; len(s.missing) == 0 && (len(keys) != 2 || keys[0].Value != "named") {
		return text, nil
	}
	if len(s.missing) > 0 && holds(text, key) {
		return text, nil
	}
	return s.add(body)
}

// holds reports whether text has a setting at or under key in any spelling, as in
// "http.addr: x" for http. Named instances do not count for their section.
func holds(text string, key []string) bool {
	var root map[string]any
	_ = yaml.Unmarshal([]byte(text), &root)     // findSpot has read it
	words := func(key string) (folded string) { // the dots stay, so that job is no prefix of jobs
		for word := range strings.SplitSeq(key, ".") {
			folded += fold(word) + "."
		}
		return folded
	}
	want := words(strings.Join(key, "."))
	var search func(prefix string, mapping map[string]any) bool
	search = func(prefix string, mapping map[string]any) bool {
		for name, value := range mapping {
			path := prefix + words(name)
			inner, isMapping := value.(map[string]any)
			if isMapping && search(path, inner) || !isMapping && strings.HasPrefix(path, want) && !strings.HasPrefix(path, want+"named.") {
				return true
			}
		}
		return false
	}
	return search("", root)
}

func lookUp(mapping *yaml.Node, key string) (name, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if strings.EqualFold(pair[0].Value, key) {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

// endOf returns the index of the line after those that are indented under a key.
func endOf(lines []string, name *yaml.Node) int {
	end := name.Line
	for i := end; i < len(lines); i++ {
		switch rest := strings.TrimLeft(lines[i], " "); {
		case rest != "\n" && len(lines[i])-len(rest) >= name.Column,
			strings.HasPrefix(rest, "- ") && len(lines[i])-len(rest) == name.Column-1: // a list need not be indented
			end = i + 1
		case rest != "\n" && rest[0] != '#':
			return end
		}
	}
	return end
}
