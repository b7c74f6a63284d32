package settings

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Graft returns text with what a fragment of YAML has and it lacks: further keys, with
// their comments, and further items in its lists. A value that text has stays.
func Graft(text, fragment string) (string, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(fragment), &doc); err != nil || len(doc.Content) == 0 {
		return text, err
	}
	return graft(text, nil, doc.Content[0], slices.Collect(strings.Lines(fragment)), 0)
}

// graft adds the pairs of a mapping, whose own lines in the fragment begin at the index from.
func graft(text string, key []string, mapping *yaml.Node, lines []string, from int) (string, error) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value, end := pair[0], pair[1], endOf(lines, pair[0])
		s, err := findSpot(text, key)
		if err != nil {
			return "", err
		}
		var theirName, theirs *yaml.Node
		if len(s.missing) == 0 {
			theirName, theirs = lookUp(s.section, name.Value)
		}
		switch path := append(slices.Clip(key), name.Value); {
		case theirs == nil && !holds(text, path):
			text, err = s.add(outdent(lines[from:end], name.Column-1))
		case value.Kind == yaml.MappingNode:
			text, err = graft(text, path, value, lines, name.Line)
		case value.Kind == yaml.SequenceNode && theirs != nil:
			s.at, s.indent = endOf(s.lines, theirName), theirName.Column+1
			if theirs.Kind == yaml.SequenceNode && theirs.Style&yaml.FlowStyle == 0 {
				s.indent = theirs.Column - 1
			} else if theirs.Tag != "!!null" {
				return "", fmt.Errorf(`line %d is not a list with "- " before each item, so nothing can be added to it`, theirs.Line)
			}
			text, err = s.add(outdent(lines[name.Line:end], value.Column-1))
		}
		if err != nil {
			return "", err
		}
		from = end
	}
	return text, nil
}

// outdent also leaves out blank lines.
func outdent(lines []string, spaces int) string {
	var text strings.Builder
	for _, line := range lines {
		if line != "\n" {
			text.WriteString(strings.TrimPrefix(line, strings.Repeat(" ", spaces)))
		}
	}
	return text.String()
}
