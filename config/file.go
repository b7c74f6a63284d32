package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	defaultFile = "lastcall.yaml"
	maxFileSize = 1 << 20
	maxKeys     = 20_000 // with aliases expanded, which a small file can multiply
	maxDepth    = 32
)

// readFile reads one settings file.
func readFile(path string) (layer, error) {
	data, err := readBounded(path)
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	return parseYAML(path, data)
}

func parseYAML(name string, data []byte) (layer, error) {
	f := flattener{path: name, layer: layer{}}
	if err := f.parse(data); err != nil {
		return nil, fmt.Errorf("settings in %s: %w", name, err)
	}
	return f.layer, nil
}

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	return data, err
}

// A flattener turns a YAML tree into a layer of dotted keys.
type flattener struct {
	path  string
	layer layer
	keys  int
}

func (f *flattener) parse(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			if root == nil {
				return nil
			}
			_, err := f.flatten("", root, 0)
			return err
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			// The parser's message quotes the value, which may be a password.
			return errors.New("a value starts with * but names no anchor; put it in quotes")
		case err != nil:
			return err
		case isNull(doc.Content[0]):
		case root != nil:
			return fmt.Errorf("line %d starts a second YAML document; keep all settings in one", doc.Line)
		case doc.Content[0].Kind != yaml.MappingNode:
			return fmt.Errorf(`line %d: want lines of the form "key: value"`, doc.Content[0].Line)
		default:
			root = doc.Content[0]
		}
	}
}

func (f *flattener) flatten(prefix string, mapping *yaml.Node, depth int) ([]*entry, error) {
	pairs, err := pairsOf(mapping, depth, &f.keys)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for _, p := range pairs {
		if depth == 0 && strings.HasPrefix(strings.ToLower(p.key.Value), "x-") { // a home for anchors, as in compose files
			continue
		}
		e := &entry{key: prefix + p.key.Value, where: fmt.Sprintf("%s:%d", f.path, p.key.Line), node: p.value, inline: mapping.Style&yaml.FlowStyle != 0}
		if p.value.Kind == yaml.MappingNode {
			if e.children, err = f.flatten(e.key+".", p.value, depth+1); err != nil {
				return nil, err
			}
		}
		f.layer.add(e)
		entries = append(entries, e)
	}
	return entries, nil
}

type pair struct{ key, value *yaml.Node }

// pairsOf lists a mapping's keys, with aliases and "<<" merges resolved, and
// adds their number to *count.
func pairsOf(mapping *yaml.Node, depth int, count *int) ([]pair, error) {
	if *count += 1 + len(mapping.Content)/2; *count > maxKeys || depth > maxDepth {
		return nil, fmt.Errorf("over the limit of %d keys or %d levels", maxKeys, maxDepth)
	}
	var pairs []pair
	var bases []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], resolve(mapping.Content[i+1])
		switch {
		case key.Tag != "!!merge":
			pairs = append(pairs, pair{key, value})
			seen[key.Value] = true
		case value.Kind == yaml.SequenceNode:
			bases = append(bases, value.Content...)
		default:
			bases = append(bases, value)
		}
	}
	for _, base := range bases {
		if resolve(base).Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: only a mapping can be merged with <<", base.Line)
		}
		inherited, err := pairsOf(resolve(base), depth+1, count)
		if err != nil {
			return nil, err
		}
		for _, p := range inherited {
			if !seen[p.key.Value] {
				pairs = append(pairs, p)
				seen[p.key.Value] = true
			}
		}
	}
	return pairs, nil
}

func resolve(n *yaml.Node) *yaml.Node {
	return cmp.Or(n.Alias, n)
}

func isNull(n *yaml.Node) bool {
	return n.Tag == "!!null"
}
