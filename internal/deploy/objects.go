package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An object is a Kubernetes object, or a part of one.
type object struct {
	*yaml.Node // nil if it is absent
	file       string
}

// get follows keys through mappings, anchors and merges.
func (o object) get(keys ...string) object {
	for _, key := range keys {
		o = o.fields()[key]
	}
	return o
}

func (o object) fields() map[string]object {
	var nodes map[string]yaml.Node
	if o.Node == nil || o.Decode(&nodes) != nil {
		return nil
	}
	fields := map[string]object{}
	for key, node := range nodes {
		if node.Alias != nil {
			node = *node.Alias
		}
		if node.Tag != "!!null" {
			fields[key] = object{&node, o.file}
		}
	}
	return fields
}

func (o object) items() (items []object) {
	if o.Node != nil && o.Kind == yaml.SequenceNode {
		for _, item := range o.Content {
			items = append(items, object{item, o.file})
		}
	}
	return items
}

func (o object) text(keys ...string) string {
	if o = o.get(keys...); o.Node == nil {
		return ""
	}
	return o.Value
}

// list returns nil if o is absent or empty, as Kubernetes has it.
func (o object) list() (texts []string) {
	for _, item := range o.items() {
		texts = append(texts, item.Value)
	}
	return texts
}

// objectsIn reads YAML documents or JSON values, and gives the items of a list in its place.
// It returns those before an error too.
func objectsIn(f File) (objects []object, err error) {
	var add func(o object)
	add = func(o object) {
		if items := o.get("items").items(); strings.HasSuffix(o.text("kind"), "List") {
			for _, item := range items {
				add(item)
			}
		} else if o.text("kind") != "" {
			objects = append(objects, o)
		}
	}
	for _, data := range splitJSON(f.Data) {
		for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
			var doc yaml.Node
			if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return objects, err
			}
			if err := doc.Decode(new(any)); err != nil { // a key that is given twice, or anchors without end
				return objects, err
			}
			add(object{doc.Content[0], f.Name})
		}
	}
	return objects, nil
}

// splitJSON returns each value of a JSON stream on the lines that it has there. Anything else stays whole.
func splitJSON(data []byte) (values [][]byte) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return [][]byte{data}
		}
		before := bytes.Count(data[:int(decoder.InputOffset())-len(value)], []byte("\n"))
		values = append(values, slices.Concat(bytes.Repeat([]byte("\n"), before), value))
	}
	return values
}

// CheckManifests refuses a file that "kubectl apply" would.
func CheckManifests(f File) error {
	objects, err := objectsIn(f)
	if err == nil && len(objects) == 0 {
		return errors.New("it holds no Kubernetes object")
	}
	return err
}
