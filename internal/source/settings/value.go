package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fold makes the spellings of a key equal, as package config does.
func fold(key string) string { return separators.Replace(strings.ToLower(key)) }

var separators = strings.NewReplacer(".", "", "_", "", "-", "")

// Get returns the value of a key such as shutdown.wait.max, or "" if text has none.
func Get(text, key string) string {
	var root map[string]any
	_ = yaml.Unmarshal([]byte(text), &root) // the service reports a broken file, and better
	return get(root, fold(key))
}

func get(mapping map[string]any, key string) (found string) {
	for name, value := range mapping {
		rest, below := strings.CutPrefix(key, fold(name))
		if inner, isMapping := value.(map[string]any); below && isMapping {
			found = cmp.Or(found, get(inner, rest))
		} else if below && rest == "" && value != nil {
			found = fmt.Sprint(value)
		}
	}
	return found
}

// Set returns text with a value, which must need no quotes, for the key.
func Set(text, key, value string) (string, error) {
	if err := checkLines(text); err != nil {
		return "", err
	}
	node := find(text, key)
	if node == nil {
		s, err := findSpot(text, strings.Split(key, "."))
		if err != nil {
			return "", err
		}
		if text, err = s.add(""); err != nil {
			return "", err
		}
		node = find(text, key)
	}
	if node == nil || node.Kind != yaml.ScalarNode || node.Anchor != "" {
		return "", fmt.Errorf("%s shares its value with another key", key)
	}
	lines := slices.Collect(strings.Lines(text))
	line := []rune(lines[node.Line-1])
	column := min(node.Column-1, len(line))
	replacement := value
	if node.Value == "" {
		replacement = " " + value
	}
	lines[node.Line-1] = string(line[:column]) + strings.Replace(string(line[column:]), node.Value, replacement, 1)
	text = strings.Join(lines, "")
	if Get(text, key) != value {
		return "", fmt.Errorf("%s is not written as \"key: value\" on one line", key)
	}
	return text, nil
}

// find returns the value as it is written, or nil.
func find(text, key string) *yaml.Node {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) != nil || len(doc.Content) == 0 {
		return nil
	}
	return findIn(doc.Content[0], fold(key))
}

func findIn(node *yaml.Node, key string) *yaml.Node {
	if key == "" {
		return node
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if rest, below := strings.CutPrefix(key, fold(pair[0].Value)); below {
			if found := findIn(pair[1], rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// Line returns the line of a key's value, or of the nearest section above it that text has, or 0.
func Line(text, key string) int {
	for {
		if node := find(text, key); node != nil && node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle == 0 {
			return max(node.Line-1, 1) // that of its key
		} else if node != nil {
			return node.Line
		}
		i := strings.LastIndex(key, ".")
		if i < 0 {
			return 0
		}
		key = key[:i]
	}
}

// Comment returns text with a key's line, which must hold all of its value, made a comment.
func Comment(text, key string) string {
	node := find(text, key)
	if node == nil {
		return text
	}
	lines := slices.Collect(strings.Lines(text))
	rest := strings.TrimLeft(lines[node.Line-1], " ")
	lines[node.Line-1] = strings.TrimSuffix(lines[node.Line-1], rest) + "# " + rest
	return strings.Join(lines, "")
}
