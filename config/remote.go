package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Remote is a server that holds settings. An app has one if a module provides it, as nacos does.
type Remote interface {
	// Open reads the remote's own settings, from the files, the environment and [Set]. It
	// does no I/O. It returns the remote's name for messages, or "" if it is turned off.
	Open(*Source) (name string, err error)
	// Fetch returns the documents, the weakest first. It is not called if only the plan is wanted.
	Fetch() ([]Document, error)
	// Section is the key of the remote's own settings, which its documents cannot hold.
	Section() string
}

// A Document is one text of a [Remote].
type Document struct {
	Name    string // for messages
	Profile string // that it is for, or ""
	// YAML is the text, unless Values holds the settings, written as in the environment.
	YAML   []byte
	Values map[string]string
	// Shared says that other services read it too, so a key that this one does not know is no mistake.
	Shared bool
}

func (s *Source) fetch(remote Remote) (err error) {
	var name string
	var documents []Document
	if remote != nil {
		if name, err = remote.Open(s); err != nil {
			return err
		}
		s.reserved, s.known, s.sections = remote.Section(), nil, nil // its module reads them again, with all layers
	}
	if name != "" && s.planOnly {
		s.review.Unasked = name
		return nil
	}
	if name != "" {
		if documents, err = remote.Fetch(); err != nil {
			return err
		}
	}
	if s.remote, err = s.layersOf(documents); err != nil {
		return err
	}
	s.latest = s.remote
	return s.checkProfiles(documents)
}

func (s *Source) layersOf(documents []Document) (layers []layer, err error) {
	for _, d := range documents {
		l, err := d.layer()
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(l)) {
			for e := l[key]; e != nil; e = e.twin {
				e.used = d.Shared
				if strings.HasPrefix(key, fold(s.reserved)) && len(e.children) == 0 {
					return nil, fmt.Errorf("setting %s says where the settings come from, so it belongs in a file or the environment", e)
				}
			}
		}
		layers = append(layers, l)
	}
	return layers, nil
}

func (d Document) layer() (layer, error) {
	if len(d.YAML) > maxFileSize || len(d.Values) > maxKeys {
		return nil, fmt.Errorf("settings in %s: over the limit of 1 MiB or %d keys", d.Name, maxKeys)
	}
	if d.Values == nil {
		return parseYAML(d.Name, d.YAML)
	}
	// As a tree, a.b=x and a.c=y can fill a map at a.
	root := &yaml.Node{Kind: yaml.MappingNode}
	sections := map[string]*yaml.Node{}
	for _, key := range slices.Sorted(maps.Keys(d.Values)) {
		parent, rest := root, key
		for name, deeper, nested := strings.Cut(rest, "."); nested; name, deeper, nested = strings.Cut(rest, ".") {
			path := strings.TrimSuffix(key, deeper)
			if _, isValue := d.Values[strings.TrimSuffix(path, ".")]; isValue {
				break
			}
			if sections[path] == nil {
				sections[path] = &yaml.Node{Kind: yaml.MappingNode}
				parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, sections[path])
			}
			parent, rest = sections[path], deeper
		}
		parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: rest}, &yaml.Node{Kind: yaml.ScalarNode, Value: d.Values[key]})
	}
	f := flattener{layer: layer{}}
	if _, err := f.flatten("", root, 0); err != nil {
		return nil, fmt.Errorf("settings in %s: %w", d.Name, err)
	}
	for _, e := range f.layer {
		for ; e != nil; e = e.twin {
			e.where, e.text, e.inline = d.Name, e.node.Kind == yaml.ScalarNode, true
		}
	}
	return f.layer, nil
}
