package config

import (
	"encoding"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// fieldsOf yields the settable fields of a struct by key.
func fieldsOf(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range v.Fields() {
			name, flags, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			switch {
			case name == "-":
			case isSection(field.Type) && name == "" && (field.Anonymous || flags == "inline"):
				for name, value := range fieldsOf(value) {
					if !yield(name, value) {
						return
					}
				}
			case field.IsExported():
				if name == "" {
					name = strings.ToLower(field.Name)
				}
				if !yield(name, value) {
					return
				}
			}
		}
	}
}

// isSection reports whether t is a struct whose fields are keys of their own.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !decodesItself(t)
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || p.Implements(reflect.TypeFor[yaml.Unmarshaler]())
}

// decodeValue replaces v. It never changes what v refers to, which may be
// shared with the defaults. Errors about strings do not quote them.
func decodeValue(n *yaml.Node, text bool, v reflect.Value) error {
	n, t := resolve(n), v.Type()
	switch {
	case n.Tag != "" && !strings.HasPrefix(n.Tag, "!!"):
		return errors.New("YAML reads a value that starts with ! as a tag; put it in quotes")
	case decodesItself(t) || t.Kind() == reflect.Interface:
		v.SetZero()
		return n.Decode(v.Addr().Interface())
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return decodeValue(n, text, v.Elem())
	case t.Kind() == reflect.Slice:
		return decodeList(n, v)
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct:
		return decodeMapping(n, text, v)
	case n.Kind != yaml.ScalarNode:
		return errors.New("want a single value, not a list or a section; put it in quotes if it is text")
	case t.Kind() == reflect.String:
		v.SetString(n.Value)
		return nil
	}
	return decodeScalar(strings.TrimSpace(n.Value), v)
}

func decodeScalar(text string, v reflect.Value) error {
	if v.Type() == reflect.TypeFor[time.Duration]() {
		d, err := parseDuration(text)
		v.SetInt(int64(d))
		return err
	}
	// Numbers go through strconv because YAML reads 010 as 8, and 1.5 as 1.
	want := "a whole number"
	var err error
	switch {
	case v.CanInt():
		var i int64
		i, err = strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(i)
	case v.CanUint():
		var u uint64
		u, err = strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(u)
	default:
		want = "a number"
		if v.Kind() == reflect.Bool {
			want = "true or false"
		}
		err = (&yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}).Decode(v.Addr().Interface())
	}
	if errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%s is out of range", text)
	}
	if err != nil {
		return fmt.Errorf("want %s, not %q", want, text)
	}
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%[1]s has no unit; write %[1]sms for milliseconds or %[1]ss for seconds", text)
	}
	return 0, fmt.Errorf("want a duration such as 500ms, 10s or 1m30s, not %q", text)
}

// commaList splits "a, b" into nodes.
func commaList(text string) []*yaml.Node {
	var items []*yaml.Node
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Value: item})
		}
	}
	return items
}

func decodeList(n *yaml.Node, v reflect.Value) error {
	items := n.Content
	switch n.Kind {
	case yaml.ScalarNode:
		if strings.HasPrefix(n.Value, "[") && strings.HasSuffix(n.Value, "]") {
			return errors.New("write the list as a,b without brackets")
		}
		items = commaList(n.Value)
	case yaml.MappingNode:
		return errors.New("want a list, not a section")
	default:
		if err := n.Decode(new(any)); err != nil { // refuses aliases that loop or multiply
			return err
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decodeValue(item, false, v.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

// decodeMapping fills a map, or a struct inside a list, a map or a pointer.
func decodeMapping(n *yaml.Node, text bool, v reflect.Value) error {
	pairs, err := mappingPairs(n, text)
	if err != nil {
		return err
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for i, p := range pairs {
		if slices.ContainsFunc(pairs[:i], func(q pair) bool { return q.key.Value == p.key.Value }) {
			return fmt.Errorf("%s is given twice; keep one", p.key.Value)
		}
		if err := decodePair(p, v); err != nil {
			return fmt.Errorf("%s: %w", p.key.Value, err)
		}
	}
	return nil
}

func mappingPairs(n *yaml.Node, text bool) ([]pair, error) {
	if n.Kind == yaml.MappingNode {
		return pairsOf(n, 0, new(int))
	}
	if !text {
		return nil, errors.New(`want a section with lines of the form "key: value"`)
	}
	var pairs []pair
	for _, item := range commaList(n.Value) {
		key, value, ok := strings.Cut(item.Value, "=")
		if !ok {
			return nil, errors.New("want key=value pairs with commas between them")
		}
		item.Value = strings.TrimSpace(value)
		pairs = append(pairs, pair{&yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(key)}, item})
	}
	return pairs, nil
}

func decodePair(p pair, into reflect.Value) error {
	if into.Kind() == reflect.Map {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		err := errors.Join(decodeValue(p.key, false, key), decodeValue(p.value, false, value))
		into.SetMapIndex(key, value)
		return err
	}
	var names []string
	for name, field := range fieldsOf(into) {
		if fold(name) == fold(p.key.Value) {
			return decodeValue(p.value, false, field)
		}
		names = append(names, name)
	}
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(names, ", "))
}
