// Package settings reads and edits the text of a user's lastcall.yaml, and keeps
// its comments and layout.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// File is the file's name.
const File = "lastcall.yaml"

// AddSection returns text with body under key. A section that is there stays as it is.
func AddSection(text string, key []string, body string) (string, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return "", err
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	lines := slices.Collect(strings.Lines(text))
	at, indent, section := len(lines), 0, new(yaml.Node)
	if len(doc.Content) > 0 {
		section = doc.Content[0]
	}
	for {
		if section.Style&yaml.FlowStyle != 0 || section.Kind != yaml.MappingNode && (section.Kind == yaml.SequenceNode || section.Value != "") {
			return "", fmt.Errorf("line %d is not a block of \"key: value\" lines, so nothing can be added to it", section.Line)
		}
		if len(section.Content) > 0 {
			indent = section.Content[0].Column - 1
		}
		if len(key) == 0 { // sql may hold only named ones so far
			if len(section.Content) != 2 || section.Content[0].Value != "named" {
				return text, nil
			}
			break
		}
		name, value := lookUp(section, key[0])
		if name == nil {
			break
		}
		at, indent, section, key = endOf(lines, name), name.Column+1, value, key[1:]
	}

	var added strings.Builder
	if indent == 0 && at > 0 {
		added.WriteString("\n")
	}
	for _, name := range key {
		fmt.Fprintf(&added, "%*s%s:\n", indent, "", name)
		indent += 2
	}
	for line := range strings.Lines(body) {
		fmt.Fprintf(&added, "%*s%s", indent, "", line)
	}
	text = strings.Join(slices.Insert(lines, at, added.String()), "")
	if yaml.Unmarshal([]byte(text), new(any)) != nil {
		return "", errors.New("its layout leaves no clear place for a new section")
	}
	return text, nil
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
		case rest != "\n" && len(lines[i])-len(rest) >= name.Column:
			end = i + 1
		case rest != "\n" && rest[0] != '#':
			return end
		}
	}
	return end
}
